//! The flags for input, terminals and long-lived tasks.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use anyhow::Result;
use taskward::{Overflow, Pty, Request, Stderr, Stdin};

use super::heading;
use crate::cli::{send, values};

#[derive(clap::Args)]
#[group(id = "streams")]
pub struct Flags {
    /// What to do when the log reaches --task-bytes: `stop` the task, or `keep_tail` to drop the
    /// oldest output and keep running [default: stop]
    #[arg(long, value_name = "POLICY", value_parser = values::word::<Overflow>)]
    #[arg(help_heading = heading::LIMITS, verbatim_doc_comment)]
    overflow: Option<Overflow>,
    /// Use defaults that suit a server or a watcher: the longest timeout (limits.max_timeout, or
    /// 30d), `--overflow keep_tail` and --stdin-open. Flags that you give override these
    #[arg(long, help_heading = heading::SERVERS, verbatim_doc_comment)]
    service: bool,
    /// Stop the task if it prints nothing for this long [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = values::seconds, help_heading = heading::LIMITS)]
    idle_timeout: Option<u64>,
    /// Where stderr goes: `merged` into the log with stdout, or to a `separate` log, which
    /// `taskward logs --stderr` reads. A --pty task cannot have that [default: merged]
    #[arg(long, value_name = "WHERE", value_parser = values::word::<Stderr>)]
    #[arg(help_heading = heading::STREAMS, verbatim_doc_comment)]
    stderr: Option<Stderr>,
    /// Text for the task's stdin. No newline is added [default: no input]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = heading::STREAMS)]
    stdin: Option<OsString>,
    /// A file of up to 1MiB for the task's stdin, or - for your own stdin. Not with --stdin
    #[arg(long, value_name = "FILE", conflicts_with = "stdin", help_heading = heading::STREAMS)]
    stdin_file: Option<PathBuf>,
    /// Keep the task's stdin open, so that `taskward send` can write to it
    #[arg(long, help_heading = heading::STREAMS)]
    stdin_open: bool,
    /// Run the task on a terminal, for `taskward attach` and `taskward send`. The size is 24x80,
    /// unless you give one as in --pty=40x120
    #[arg(long, value_name = "ROWSxCOLS", value_parser = size)]
    #[arg(help_heading = heading::STREAMS, verbatim_doc_comment)]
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
