mod cleaner;
mod whole;

use anyhow::{Result, ensure};
use taskward::{Output, Status, Stream, Task};

use super::{Caller, Exit, output, values};
use crate::client::{Deadline, Failure, ViewQuery};

const EXAMPLES: &str = "\
Examples:
  taskward logs build                              The last 2000 lines, up to 50 KiB
  taskward logs --errors build                     The passages that best explain a failure
  taskward logs --grep 'panic' --context 3 build   Search the whole log
  taskward logs --from-line 812 --lines 40 build   Read from a line that --errors or --grep has shown
  taskward logs --all build                        The whole log
  taskward logs --follow --tail 10 build           The last ten lines, and then new ones until the task ends

Colours and other escape sequences are removed, unless you give --raw.
Give at most one of --raw, --all, --tail, --errors, --grep and --screen.
--json does not work with --raw, --all or --follow.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("view").args(["raw", "all", "tail", "errors", "grep", "screen"]))]
pub struct Args {
    /// The task, by id or name
    #[arg(value_parser = values::task)]
    task: String,
    /// Print the whole log, byte for byte
    #[arg(long)]
    raw: bool,
    /// Print the whole log, without escape sequences
    #[arg(long)]
    all: bool,
    /// Print the log from its start, or from --tail, and keep printing until the task
    /// ends. Not with --errors, --grep, --screen or --from-line
    #[arg(long, short, conflicts_with_all = ["errors", "grep", "screen", "from_line"], verbatim_doc_comment)]
    follow: bool,
    /// Print this many lines from the end, up to 1 MiB
    #[arg(long, short = 'n', value_name = "LINES")]
    tail: Option<u64>,
    /// Print the passages that best explain a failure
    #[arg(long)]
    errors: bool,
    /// Print the lines that match, with their line numbers. (?i) ignores case
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    grep: Option<String>,
    /// With --grep, also print this many lines before and after each match, up to 100
    /// [default: 0]
    #[arg(long, short = 'C', value_name = "LINES", requires = "grep", verbatim_doc_comment)]
    context: Option<u64>,
    /// Start at this line, counted from 1. Use it alone, with --lines or with --grep
    #[arg(long, value_name = "N", conflicts_with_all = ["raw", "all", "tail", "errors", "screen"])]
    from_line: Option<u64>,
    /// How many lines to print from --from-line. Not with --grep [default: 2000]
    #[arg(long, value_name = "N", requires = "from_line", conflicts_with = "view")]
    lines: Option<u64>,
    /// Print what the task's terminal shows now. The task must have been run with
    /// --pty
    #[arg(long, verbatim_doc_comment)]
    screen: bool,
    /// Mask secrets such as tokens and passwords. Not with --raw
    #[arg(long, conflicts_with = "raw")]
    redact: bool,
    /// Read the stderr log of a task that was run with `--stderr separate`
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
