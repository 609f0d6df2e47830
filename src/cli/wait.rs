use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use taskward::{Outcome, Task};

use super::{Caller, Exit, output, render, values};
use crate::client::Deadline;

const EXAMPLES: &str = "\
Examples:
  taskward wait build test                   Both; exit as the first of them that failed
  taskward wait --all --any --timeout 5m     The next result in this session

Exit codes:
  0 succeeded; the task's own code, or 128 + the signal, if it failed; 124 timed out;
  123 any other end, a cancel too; 75 the wait itself ran out. Ctrl-C stops no task.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The tasks, by id or name
    #[arg(value_name = "TASK", required_unless_present = "all", value_parser = values::task)]
    tasks: Vec<String>,
    /// This session's tasks that have not ended, or whose notice is unread
    #[arg(long, conflicts_with = "tasks")]
    all: bool,
    /// Return with the first result
    #[arg(long)]
    any: bool,
    /// Give up after this long, and exit 75. The tasks go on
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    timeout: Option<Duration>,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        let deadline = Deadline::after(self.timeout);
        match self.tasks.as_slice() {
            [only] => tell(caller, &caller.client.find_and_wait(only, &caller.session, deadline)?),
            _ if self.any => self.wait_for_any(caller, deadline),
            _ => self.wait_for_each(caller, deadline),
        }
    }

    fn targets(&self, caller: &Caller) -> Result<Vec<Task>> {
        let tasks = if self.all { caller.client.untold(&caller.session)? } else { caller.find_all(&self.tasks)? };
        if tasks.is_empty() {
            output::hint(format_args!("session {:?} has nothing to wait for", caller.session));
        }
        Ok(tasks)
    }

    fn wait_for_each(&self, caller: &Caller, deadline: Deadline) -> Result<Exit> {
        let mut overall = Exit::SUCCESS;
        for task in self.targets(caller)? {
            let outcome = caller.client.wait(&task.id, deadline)?;
            let exit = tell(caller, &outcome)?;
            if overall == Exit::SUCCESS || !outcome.task.status.is_final() {
                overall = exit;
            }
        }
        Ok(overall)
    }

    /// Watches the event stream, which takes one connection however many tasks there are, and consumes no notice.
    fn wait_for_any(&self, caller: &Caller, deadline: Deadline) -> Result<Exit> {
        // Opened first, so that no task can end unseen between the look and the watch.
        let mut events = caller.client.events(self.all.then_some(&caller.session), None)?;
        let tasks = self.targets(caller)?;
        if tasks.is_empty() {
            return Ok(Exit::SUCCESS);
        }
        let ids: HashSet<_> = tasks.iter().map(|task| task.id.clone()).collect();
        let mut first = tasks.into_iter().filter(|task| task.status.is_final()).min_by_key(|task| task.ended_at);
        loop {
            if let Some(task) = first {
                return tell(caller, &caller.client.wait(&task.id, Deadline::now())?);
            }
            let Some(event) = events.next_before(deadline)? else {
                output::hint("no task has ended yet");
                return Ok(Exit::WAIT_RAN_OUT);
            };
            first = event.task.filter(|task| task.status.is_final() && ids.contains(&task.id));
        }
    }
}

fn tell(caller: &Caller, outcome: &Outcome) -> Result<Exit> {
    caller.show(outcome, |outcome| render::result(&outcome.task))?;
    Ok(Exit::of(&outcome.task))
}
