mod cleaner;

use anyhow::{Result, ensure};
use cleaner::Cleaner;
use taskward::{Status, Stream, Task};

use super::{Caller, Exit, output, values};
use crate::client::{Deadline, Failure};

const EXAMPLES: &str = "\
Examples:
  taskward logs build                      The last 2000 lines or 50 KiB, as clean text
  taskward logs --follow --tail 10 build   Ten lines, and then more until it ends
  taskward logs --raw build                All of it, byte for byte";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The task, by id or name
    #[arg(value_parser = values::task)]
    task: String,
    /// The whole log, byte for byte
    #[arg(long)]
    raw: bool,
    /// Print the log from its start, and go on until the task ends
    #[arg(long, short)]
    follow: bool,
    /// Only the last this many lines
    #[arg(long, short = 'n', value_name = "LINES", conflicts_with = "raw")]
    tail: Option<u64>,
    /// The second log of a task that was run with `--stderr separate`
    #[arg(long)]
    stderr: bool,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        let is_stream = self.raw || self.follow;
        ensure!(!(caller.json && is_stream), "--json cannot be used with --raw or --follow; leave one out");
        let task = caller.find(&self.task)?;
        let (id, is_own) = (task.id.clone(), task.session == caller.session);
        let stream = if self.stderr { Stream::Stderr } else { Stream::Stdout };
        let status = if self.raw {
            let mut note_gap = output::gaps(0);
            let print = |offset, piece: &[u8]| {
                note_gap(offset, piece);
                output::bytes(piece)
            };
            caller.client.copy_log(task, stream, 0, self.follow, print)?.status
        } else if self.follow {
            follow_cleaned(caller, task, stream, self.tail)?
        } else {
            let view = caller.client.tail(&id, stream, self.tail)?;
            if caller.json {
                caller.show(&view, |_| String::new())?;
            } else {
                print(&view.text)?;
            }
            view.status
        };
        if is_own && status.is_final() {
            // Its owner has seen how it ended. If this fails, the only harm is one extra notice.
            let _ = caller.client.wait(&id, Deadline::now());
        }
        Ok(Exit::SUCCESS)
    }
}

fn follow_cleaned(caller: &Caller, task: Task, stream: Stream, last_lines: Option<u64>) -> Result<Status> {
    let mut offset = 0;
    if last_lines.is_some() {
        let view = caller.client.tail(&task.id, stream, last_lines)?;
        print(&view.text)?;
        offset = view.next_offset;
    }
    let (mut cleaner, mut note_gap) = (Cleaner::default(), output::gaps(offset));
    let copied = caller.client.copy_log(task, stream, offset, true, |offset, piece| {
        note_gap(offset, piece);
        output::bytes(cleaner.feed(piece).as_bytes())
    });
    print(&cleaner.finish())?;
    Ok(copied?.status)
}

fn print(text: &str) -> Result<(), Failure> {
    output::bytes(text.as_bytes()).map_err(Failure::Sink)
}
