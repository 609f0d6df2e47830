use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use taskward::{Outcome, Task};

use super::caller::mention_older_task;
use super::{Caller, Exit, output, render, values};
use crate::client::Deadline;
use crate::http::wire::WaitBody;
use crate::port::Port;

const EXAMPLES: &str = "\
Examples:
  taskward wait build test                      Wait until both have ended
  taskward wait --all --any --timeout 5m        Wait for the next result in this session
  taskward wait site --for Ready --port 3000    Wait until it has printed Ready and listens on port 3000
  taskward wait site --port any --http /        Wait until it serves a page, and print the port

Exit codes:
  0      The task succeeded. With --for, --port or --http: it is ready
  N      The task failed with exit code N, or was killed by signal N - 128
  75     The wait ended first, and the task has not ended
  123    The task ended in another way: it was cancelled, say, or succeeded without becoming ready
  124    The task ran past its own timeout

With several tasks, the exit code is that of the first one that did not succeed.
A result that is printed here is removed from the inbox. Ctrl-C ends the wait, and stops no task.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The tasks, by id or name
    #[arg(value_name = "TASK", required_unless_present = "all", value_parser = values::task)]
    tasks: Vec<String>,
    /// Instead of naming tasks, wait for all in this session that have not ended or
    /// whose notice is unread
    #[arg(long, conflicts_with = "tasks", verbatim_doc_comment)]
    all: bool,
    /// Return as soon as one task has ended. Not with --for, --port, --http or
    /// --until-input
    #[arg(long, verbatim_doc_comment)]
    any: bool,
    /// Wait until a line of output matches. Lines printed earlier count too
    #[arg(long = "for", value_name = "REGEX", conflicts_with = "any", allow_hyphen_values = true)]
    pattern: Option<String>,
    /// Wait until this TCP port accepts connections on localhost. `any` means the
    /// first port that the task opens
    #[arg(long, conflicts_with = "any", verbatim_doc_comment)]
    port: Option<Port>,
    /// Wait until a GET of this path returns 2xx or 3xx, on --port or else on any
    /// port of the task
    #[arg(long, value_name = "PATH", conflicts_with = "any", verbatim_doc_comment)]
    http: Option<String>,
    /// Stop waiting, and exit 75, as soon as a task asks for input
    #[arg(long, conflicts_with = "any")]
    until_input: bool,
    /// Give up after this long, such as 90s or 5m, and exit 75. The tasks keep
    /// running [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = values::duration, verbatim_doc_comment)]
    timeout: Option<Duration>,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        let deadline = Deadline::after(self.timeout);
        match self.tasks.as_slice() {
            [only] if self.pattern.is_none() && !self.awaits_port() && !self.until_input => {
                let outcome = caller.client.find_and_wait(only, &caller.session, deadline)?;
                mention_older_task(&outcome.task);
                self.print_outcome(caller, &outcome)
            }
            _ if self.any => self.wait_for_any(caller, deadline),
            _ => self.wait_for_each(caller, deadline),
        }
    }

    fn awaits_port(&self) -> bool {
        self.port.is_some() || self.http.is_some()
    }

    fn targets(&self, caller: &Caller) -> Result<Vec<Task>> {
        let tasks = if self.all {
            caller.client.untold(&caller.session)?
        } else {
            caller.find_all(&self.tasks, Caller::find)?
        };
        if tasks.is_empty() {
            output::hint(format_args!("session {:?} has nothing to wait for", caller.session));
        }
        Ok(tasks)
    }

    fn wait_for_each(&self, caller: &Caller, deadline: Deadline) -> Result<Exit> {
        let until = WaitBody {
            pattern: self.pattern.clone(),
            port: self.port,
            http: self.http.clone(),
            until_input: self.until_input,
            ..WaitBody::default()
        };
        let mut overall = Exit::SUCCESS;
        for task in self.targets(caller)? {
            let outcome = caller.client.wait_until(&task.id, &until, deadline)?;
            let exit = self.print_outcome(caller, &outcome)?;
            if overall == Exit::SUCCESS || (exit != Exit::SUCCESS && !outcome.task.status.is_final()) {
                overall = exit;
            }
        }
        Ok(overall)
    }

    /// Watches the event stream, which takes one connection however many tasks there are, and consumes no notice.
    fn wait_for_any(&self, caller: &Caller, deadline: Deadline) -> Result<Exit> {
        // Opened first, so that no task can end unseen between listing the tasks and watching the events.
        let mut events = caller.client.events(self.all.then_some(&caller.session), None)?;
        let tasks = self.targets(caller)?;
        if tasks.is_empty() {
            return Ok(Exit::SUCCESS);
        }
        let ids: HashSet<_> = tasks.iter().map(|task| task.id.clone()).collect();
        let mut first = tasks.into_iter().filter(|task| task.status.is_final()).min_by_key(|task| task.ended_at);
        loop {
            if let Some(task) = first {
                return self.print_outcome(caller, &caller.client.wait(&task.id, Deadline::now())?);
            }
            let Some(event) = events.next_before(deadline)? else {
                output::hint("no task has ended yet");
                return Ok(Exit::WAIT_RAN_OUT);
            };
            first = event.task.filter(|task| task.status.is_final() && ids.contains(&task.id));
        }
    }

    fn print_outcome(&self, caller: &Caller, outcome: &Outcome) -> Result<Exit> {
        caller.show(outcome, |outcome| self.describe(outcome))?;
        let diagnosis = render::diagnosis(&outcome.errors, &outcome.hints);
        if !caller.json && !diagnosis.is_empty() {
            output::hint(format_args!("from the log of {}:{diagnosis}", outcome.task.id));
        }
        Ok(Exit::of_wait(outcome))
    }

    fn describe(&self, outcome: &Outcome) -> String {
        let mut parts = vec![render::result(&outcome.task)];
        let held_back = outcome.untold.held_back;
        parts.extend((held_back > 0).then(|| format!("lines that its watch held back: {held_back}")));
        parts.extend(outcome.task.needs_input.as_ref().map(|need| format!("prompt: {}", render::plain(&need.prompt))));
        match (outcome.ready, outcome.port) {
            (Some(true), Some(port)) => parts.push(format!("ready on port {port}")),
            (Some(is_ready), _) if self.awaits_port() => {
                parts.push(if is_ready { "ready" } else { "not ready" }.to_owned())
            }
            (Some(false), _) => parts.push("no line matched".to_owned()),
            _ => {}
        }
        parts
            .extend(outcome.listener.as_deref().map(|holder| format!("the port is held by {}", render::plain(holder))));
        parts.extend(outcome.matched.as_deref().map(|line| format!("matched: {}", render::plain(line))));
        parts.join("; ")
    }
}
