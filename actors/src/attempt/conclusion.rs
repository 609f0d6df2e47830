//! The last steps of an attempt, from its complete facts to its result.

use std::fs;
use std::sync::Arc;

use super::message::AttemptReport;
use crate::context::Context;
use crate::diagnosis;
use crate::job::blocking;
use crate::launcher::{kill_without_keeper, tmux};
use crate::life::process::Facts;
use crate::log::{self, LogFile};
use crate::model::{Outcome, Record, Task, ending_hints, pipe_status};

/// `record` has the final sizes of the logs. `had_output` says whether the launcher ever gave a pipe.
pub async fn conclude(context: Arc<Context>, record: Record, mut facts: Facts, had_output: bool) -> AttemptReport {
    if !record
        .task
        .logs()
        .all(|(_, path, extent)| log::tail_file::logged_bytes(path).is_ok_and(|bytes| bytes >= extent.bytes))
    {
        facts.lose_capture(log::vanished());
    }
    let (can_restart, was_given_up) = (facts.allow_restart(), facts.unkillable);
    let launcher = context.launchers.of_task(&record.task.launcher);
    let runs_processes_here = launcher.wires_streams() && !launcher.coordinates();
    if was_given_up && runs_processes_here {
        // The keeper may only have been slow or paused, so look before saying that a process could not be killed.
        facts.unkillable = !Box::pin(kill_without_keeper(&context.folder, &record)).await;
    }

    let Record { mut task, identity, config, restarts, .. } = record;
    facts.conclude(&mut task);
    // A launch that was given up may have written output that nobody read.
    task.capture_complete &= had_output || !was_given_up;
    // A terminal goes with its keeper, which reports the exit only once it has passed on all that was shown.
    task.capture_complete &= !(task.pty && task.pid.is_some() && facts.exit.is_none());
    if let Some(pane) = identity.pane.filter(|_| facts.cause.is_some()) {
        Box::pin(tmux::close_pane(&pane, &task.id)).await;
    }
    task.pipe_status = read_pipe_status(&context, &task).await;
    let redactor = context.redactor_for(&task).await;
    let output = LogFile::excerpt_of(&task, config.notice_chars, &redactor).await;
    let hints = ending_hints(&task, &output.text);
    let since = restarts.unwrap_or_default().logged;
    let errors = Box::pin(diagnosis::errors_of(&task, since, &output, &hints, config.notice_chars, redactor)).await;
    AttemptReport::Ended {
        outcome: Box::new(Outcome { errors, hints, ..Outcome::new(task, output.text, output.cut) }),
        can_restart,
    }
}

/// What the task's shell wrote of its last pipeline. The file stays until the result is stored.
async fn read_pipe_status(context: &Context, task: &Task) -> Option<Vec<i32>> {
    let file = pipe_status::file_of(task, &context.folder.keepers())?;
    let written = blocking(move || fs::read_to_string(file)).await;
    pipe_status::with_hidden_failure(&written.ok()?, task.exit_code?)
}
