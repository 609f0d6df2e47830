use anyhow::Result;
use taskward::{Event, EventKind};

use super::render::{self, plain};
use super::{Caller, Exit};
use crate::client::Deadline;

const EXAMPLES: &str = "\
Examples:
  taskward events
  taskward events --json --all-sessions --after 0    Print all stored events, and then new ones";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print the events of all sessions, not only this one
    #[arg(long)]
    all_sessions: bool,
    /// Start after the event with this sequence number, which is the first column of
    /// the output. 0 prints all stored events [default: only new events]
    #[arg(long, value_name = "SEQ", verbatim_doc_comment)]
    after: Option<u64>,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        let mut events = caller.client.events(caller.scope(self.all_sessions).as_deref(), self.after)?;
        while let Some(event) = events.next_before(Deadline::NEVER)? {
            caller.show(&event, |event| describe(event, self.all_sessions))?;
        }
        Ok(Exit::SUCCESS)
    }
}

fn describe(event: &Event, with_session: bool) -> String {
    let mut words = vec![event.seq.to_string(), event.time.to_string(), event.kind.to_string()];
    words.extend(with_session.then(|| format!("[{}]", plain(&event.session))));
    words.extend(event.task.as_ref().map(|task| match task.status.is_final() {
        true => render::result(task),
        false => format!("{} ({})", task.id, render::name(task)),
    }));
    words.extend(event.task.as_ref().filter(|_| event.kind == EventKind::TaskRestarting).and_then(render::backoff));
    if let (EventKind::TaskMatched, Some(lines)) = (event.kind, &event.output) {
        let more = lines.lines().skip(1).count() as u64 + event.untold.held_back;
        words.extend(lines.lines().next().map(plain));
        words.extend((more > 0).then(|| format!("(and {more} more)")));
    }
    if let (EventKind::TaskProgressed, Some(task)) = (event.kind, &event.task) {
        words.extend(task.progress.as_deref().map(plain));
    }
    if let (EventKind::TaskNeedsInput, Some(task)) = (event.kind, &event.task) {
        words.extend(task.needs_input.as_ref().map(|need| plain(&need.prompt)));
    }
    if let Some(turn) = &event.turn {
        words.push(format!("{}: {}", if turn.failed { "failed" } else { "succeeded" }, plain(&turn.summary)));
    }
    words.join(" ")
}
