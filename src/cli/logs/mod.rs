mod cleaner;
mod whole;

use anyhow::{Result, ensure};
use taskward::{Output, Status, Stream, Task};

use super::{Caller, Exit, output, values};
use crate::client::{Deadline, Failure, ViewQuery};

const EXAMPLES: &str = "\
Examples:
  taskward logs build                              The last 2000 lines or 50 KiB, as clean text
  taskward logs --errors build                     The passages that best explain a failure
  taskward logs --grep 'panic' --context 3 build   Search all of it
  taskward logs --from-line 812 --lines 40 build   Read on from a line that one of those has named
  taskward logs --all build                        All of it, as clean text
  taskward logs --follow --tail 10 build           Ten lines, and then more until it ends
  taskward logs --raw build                        All of it, byte for byte";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("view").args(["raw", "all", "tail", "errors", "grep", "screen"]))]
pub struct Args {
    /// The task, by id or name
    #[arg(value_parser = values::task)]
    task: String,
    /// The whole log, byte for byte
    #[arg(long)]
    raw: bool,
    /// The whole log, as clean text
    #[arg(long)]
    all: bool,
    /// Print the log from its start, and go on until the task ends
    #[arg(long, short, conflicts_with_all = ["errors", "grep", "screen", "from_line"])]
    follow: bool,
    /// Only the last this many lines
    #[arg(long, short = 'n', value_name = "LINES")]
    tail: Option<u64>,
    /// Only the passages that best explain a failure
    #[arg(long)]
    errors: bool,
    /// Only the lines that match, with their numbers
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    grep: Option<String>,
    /// Also this many lines before and after each match
    #[arg(long, short = 'C', value_name = "LINES", requires = "grep")]
    context: Option<u64>,
    /// Read or search from this line, counted from 1
    #[arg(long, value_name = "N", conflicts_with_all = ["raw", "all", "tail", "errors", "screen"])]
    from_line: Option<u64>,
    /// How many lines to read from there
    #[arg(long, value_name = "N", requires = "from_line", conflicts_with = "view")]
    lines: Option<u64>,
    /// What the terminal of a task that was run with `--pty` shows now
    #[arg(long)]
    screen: bool,
    /// Mask secrets, as notices do
    #[arg(long, conflicts_with = "raw")]
    redact: bool,
    /// The second log of a task that was run with `--stderr separate`
    #[arg(long)]
    stderr: bool,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        let is_stream = self.raw || self.all || self.follow;
        ensure!(!(caller.json && is_stream), "--json cannot be used with --raw, --all or --follow; leave one out");
        let task = caller.find(&self.task)?;
        let (id, is_own) = (task.id.clone(), task.session == caller.session);
        let status = if is_stream { self.print_stream(caller, task)? } else { self.print_view(caller, &id)?.status };
        if is_own && status.is_final() {
            // Its owner has seen how it ended. If this fails, the only harm is one extra notice.
            let _ = caller.client.wait(&id, Deadline::now());
        }
        Ok(Exit::SUCCESS)
    }

    fn stream(&self) -> Stream {
        if self.stderr { Stream::Stderr } else { Stream::Stdout }
    }

    fn print_stream(&self, caller: &Caller, task: Task) -> Result<Status> {
        let offset = if self.tail.is_some() { self.print_view(caller, &task.id)?.next_offset } else { 0 };
        let copy = whole::Printer { client: &caller.client, stream: self.stream(), offset, follow: self.follow };
        Ok(match self {
            Self { raw: true, .. } => copy.raw(task)?,
            Self { redact: true, .. } => copy.masked(task)?,
            _ => copy.cleaned(task)?,
        })
    }

    fn print_view(&self, caller: &Caller, id: &str) -> Result<Output> {
        let query = ViewQuery {
            stream: self.stream(),
            view: self.errors.then_some("errors").or(self.screen.then_some("screen")),
            from_line: self.from_line,
            lines: self.tail.or(self.lines),
            pattern: self.grep.as_deref(),
            context: self.context,
            redact: self.redact.then_some("true"),
            ..ViewQuery::default()
        };
        let view = caller.client.view(id, query)?;
        if caller.json {
            caller.show(&view, |_| String::new())?;
            return Ok(view);
        }
        // The note is no part of the log, and a pipe would hide it from the user.
        let last_line = view.text.trim_end().rfind('\n').map_or(0, |at| at + 1);
        let (text, note) = view.text.split_at(if view.truncated { last_line } else { view.text.len() });
        output::bytes(text.as_bytes()).map_err(Failure::Sink)?;
        if let Some(note) = note.strip_prefix('[').and_then(|note| note.strip_suffix("]\n")) {
            let is_default = (query.view, query.from_line, query.lines, query.pattern) == (None, None, None, None);
            let has_more = is_default && view.first_offset < view.bytes;
            output::hint(format_args!(
                "{note}{}",
                if has_more { "; --all prints it, and --grep searches it" } else { "" }
            ));
        }
        Ok(view)
    }
}
