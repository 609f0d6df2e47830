use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use taskward::Size;
use taskward_actors::shared::MAX_INPUT;

use super::{Caller, Exit, render, values};

const EXAMPLES: &str = "\
Examples:
  taskward send repl 6*7                          Send a line
  taskward send --no-newline pager q              Send one key
  taskward send --file data.csv --close import    Send a file, and then close the task's stdin";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The task, by id or name. It must have been run with --stdin-open, --pty or
    /// --service
    #[arg(value_parser = values::task, verbatim_doc_comment)]
    task: String,
    /// The text to send. A newline is added
    #[arg(required_unless_present_any = ["file", "close"], allow_negative_numbers = true)]
    text: Option<OsString>,
    /// Do not add a newline to TEXT
    #[arg(long, short = 'n', requires = "text")]
    no_newline: bool,
    /// Send this file of up to 1MiB instead of TEXT, or - for your own stdin
    #[arg(long, value_name = "FILE", conflicts_with = "text")]
    file: Option<PathBuf>,
    /// Close the task's stdin after sending. On a terminal, this types Ctrl-D
    #[arg(long)]
    close: bool,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        let task = caller.find_unfinished(&self.task)?;
        // The Enter key gives a carriage return, and a program in raw mode may know no other.
        let newline = (!self.no_newline).then_some(if task.pty { b'\r' } else { b'\n' });
        let input = match (self.text, self.file) {
            (Some(text), _) => text.into_vec().into_iter().chain(newline).collect(),
            (None, Some(path)) => read_input(&path)?,
            (None, None) => Vec::new(),
        };
        let task = caller.client.input(&task.id, &input, self.close)?;
        let sent = match (Size(input.len() as u64), self.close) {
            (Size(0), true) => "the end of its input".to_owned(),
            (size, true) => format!("{size} and the end of its input"),
            (size, false) => size.to_string(),
        };
        caller.show(&task, |task| format!("{} ({}) was sent {sent}", task.id, render::name(task)))?;
        Ok(Exit::SUCCESS)
    }
}

/// Reads a file, or stdin for `-`, and no further than the limit.
pub fn read_input(path: &Path) -> Result<Vec<u8>> {
    let unreadable = || format!("cannot read {}", path.display());
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).with_context(unreadable)?)
    };
    let mut input = Vec::new();
    source.take(MAX_INPUT.0 + 1).read_to_end(&mut input).with_context(unreadable)?;
    ensure!(
        input.len() as u64 <= MAX_INPUT.0,
        "the input is past the limit of {MAX_INPUT}; have the task read the file itself"
    );
    Ok(input)
}
