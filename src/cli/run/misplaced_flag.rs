//! The hint for `run sleep 2 --name x`, where the flag goes to `sleep`.

use std::env;
use std::ffi::OsString;

use clap::{Args as _, CommandFactory};

use super::Args;
use crate::cli::{Cli, render};

/// `command` is the end of this process's arguments. A `--` before or within it shows that the rest is meant for it.
pub fn hint(command: &[OsString]) -> Option<String> {
    // clap drops a `--` that comes before the command.
    if env::args_os().nth_back(command.len())? == "--" {
        return None;
    }
    let (program, arguments) = command.split_first()?;
    let words = arguments.iter().take_while(|word| *word != "--");
    let mut flags = words.filter_map(|word| word.to_str()?.strip_prefix("--")?.split('=').next()).peekable();
    // Most commands have no long flag, and need not pay for building ours again.
    flags.peek()?;
    let ours = Args::augment_args(Cli::command());
    let flag = flags.find(|flag| ours.get_arguments().any(|own| own.get_long() == Some(flag)))?;
    let program = render::plain(&program.to_string_lossy());
    Some(format!(
        "--{flag} was passed to `{program}`, because it comes after the command. If it is meant for taskward, put it \
         before the command. If not, write `--` before the command to turn this hint off."
    ))
}
