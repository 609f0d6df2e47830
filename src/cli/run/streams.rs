//! The flags for input, terminals and long-lived tasks.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use anyhow::Result;
use taskward::{Overflow, Pty, Request, Stderr, Stdin};

use crate::cli::{send, values};

#[derive(clap::Args)]
#[group(id = "streams")]
pub struct Flags {
    /// When its log is full: stop (the default), or keep_tail to drop the oldest output
    #[arg(long, value_name = "POLICY", value_parser = values::word::<Overflow>)]
    overflow: Option<Overflow>,
    /// A server or a watcher: the longest timeout, keep_tail and an input that stays open, unless those are named
    #[arg(long)]
    service: bool,
    /// Stop it when it has written nothing for this long
    #[arg(long, value_name = "DURATION", value_parser = values::seconds)]
    idle_timeout: Option<u64>,
    /// Where its stderr goes: merged (the default), or separate for a second log
    #[arg(long, value_name = "WHERE", value_parser = values::word::<Stderr>)]
    stderr: Option<Stderr>,
    /// Its input, exactly as given
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    stdin: Option<OsString>,
    /// Its input, from a file, or with - from your own stdin
    #[arg(long, value_name = "FILE", conflicts_with = "stdin")]
    stdin_file: Option<PathBuf>,
    /// Keep its input open for `taskward send`
    #[arg(long)]
    stdin_open: bool,
    /// Run it on a terminal, for `taskward attach` and `send`
    #[arg(long, value_name = "ROWSxCOLS", value_parser = size)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "24x80")]
    pty: Option<Pty>,
}

impl Flags {
    pub fn apply(self, request: &mut Request) -> Result<()> {
        let from_file = self.stdin_file.map(|path| send::read_input(&path)).transpose()?;
        let text = self.stdin.or(from_file.map(OsString::from_vec));
        if text.is_some() || self.stdin_open {
            let stdin = request.stdin.insert(Stdin::default());
            (stdin.text, stdin.keep_open) = (text.map(Into::into), self.stdin_open);
        }
        request.pty = self.pty;
        request.overflow = self.overflow;
        request.service = self.service;
        request.idle_timeout_secs = self.idle_timeout;
        request.stderr = self.stderr;
        Ok(())
    }
}

fn size(text: &str) -> Result<Pty, &'static str> {
    let parse = |(rows, cols): (&str, &str)| Some(Pty { rows: rows.parse().ok()?, cols: cols.parse().ok()? });
    text.split_once('x').and_then(parse).ok_or("write it as rows and columns, as in 24x80")
}
