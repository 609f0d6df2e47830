use std::{panic, thread};

use anyhow::Result;
use taskward::{Status, Task};

use super::{Caller, Exit, output, render, values};
use crate::http::wire::Stopped;

const EXAMPLES: &str = "\
Examples:
  taskward stop build 3f9c    Stop two tasks, one by its name and one by a prefix of its id
  taskward stop --all

A task gets SIGTERM, and SIGKILL if it is still running 3 seconds later (see --stop-signal and --grace
in `taskward run --help`). The command returns when all of the task's processes have exited.";

/// Each stop holds a thread and a connection until its task is final.
const STOPS_AT_ONCE: usize = 64;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[group(required = true, multiple = false)]
pub struct Args {
    /// The tasks, by id or name
    #[arg(value_name = "TASK", value_parser = values::task)]
    tasks: Vec<String>,
    /// Stop all tasks in this session
    #[arg(long)]
    all: bool,
    /// Stop all tasks in all sessions
    #[arg(long)]
    all_sessions: bool,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        let Caller { client, session, .. } = caller;
        let stopped = if self.all_sessions {
            client.stop_everything(session)?
        } else if self.all {
            client.stop_session(session, session)?
        } else {
            Stopped { tasks: stop_each(caller, caller.find_all(&self.tasks, Caller::find_unfinished)?)? }
        };
        show(caller, &stopped)
    }
}

pub fn show(caller: &Caller, stopped: &Stopped) -> Result<Exit> {
    if stopped.tasks.is_empty() && !caller.json {
        output::hint("no task was running");
    }
    caller.show(stopped, |stopped| stopped.tasks.iter().map(|task| render::result(task) + "\n").collect())?;
    Ok(Exit::SUCCESS)
}

fn stop_each(caller: &Caller, tasks: Vec<Task>) -> Result<Vec<Task>> {
    // The queued go first, or they would start in the slots that the others give up.
    let (queued, others): (Vec<_>, Vec<_>) = tasks.into_iter().partition(|task| task.status == Status::Queued);
    let mut stopped = Vec::new();
    for batch in queued.chunks(STOPS_AT_ONCE).chain(others.chunks(STOPS_AT_ONCE)) {
        stopped.extend(stop_together(caller, batch)?);
    }
    Ok(stopped)
}

/// Side by side, so that their grace periods overlap.
fn stop_together(caller: &Caller, tasks: &[Task]) -> Result<Vec<Task>> {
    thread::scope(|scope| {
        let mut stops = Vec::new();
        for task in tasks {
            stops.push(thread::Builder::new().spawn_scoped(scope, || caller.client.stop(&task.id, &caller.session))?);
        }
        stops.into_iter().map(|stop| Ok(stop.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?)).collect()
    })
}
