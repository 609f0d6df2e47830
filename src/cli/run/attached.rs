//! `run --wait`. It needs no signal handler: however this process dies, its connection closes and the task is cancelled.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use taskward::{Request, Started, Status, Task};

use crate::cli::{Caller, Exit, output, render};
use crate::client::{self, Attachment, Client, Deadline, Failure};

pub fn run(caller: &Caller, request: Request) -> Result<Exit> {
    let deadline = Deadline::after(request.wait_secs.map(Duration::from_secs));
    let (started, attachment) = caller.client.start_attached(request)?;
    super::print_hints(&started);
    let task = if caller.json {
        let ended = attachment.finish()?;
        caller.show(&ended, |_| String::new())?;
        ended.task
    } else {
        stream(&caller.client, started.task, attachment)?
    };
    if !task.status.is_final() {
        let handed_back =
            format!("task {0} was handed back {1}; `taskward wait {0}` gets its result", task.id, task.status);
        if !deadline.has_passed() {
            bail!("the daemon was shut down, and {handed_back}");
        }
        output::hint(handed_back);
    } else if !speaks_for_itself(&task) {
        output::hint(render::result(&task));
    }
    Ok(Exit::of(&task))
}

/// Whether its output and exit code say all, as they would had it run in the foreground.
fn speaks_for_itself(task: &Task) -> bool {
    let has_exited = task.pid.is_some() && task.exit_code.is_some();
    let is_own_status = task.status == Status::Succeeded || (task.status == Status::Failed && has_exited);
    is_own_status && task.capture_complete && task.leftover_processes == 0
}

enum Progress {
    Printed(u64),
    LogEnded(Option<Failure>),
    Detached(Box<client::Result<Started>>),
}

/// Prints the log until the attachment has ended, and all that was logged by then is out.
fn stream(client: &Client, task: Task, attachment: Attachment) -> Result<Task> {
    let (sender, progress) = mpsc::channel();
    let (client, log_sender) = (client.clone(), sender.clone());
    thread::Builder::new().spawn(move || sender.send(Progress::Detached(Box::new(attachment.finish()))))?;
    thread::Builder::new().spawn(move || {
        let copied = client.copy_log(task, 0, true, |piece| {
            output::bytes(piece)?;
            let _ = log_sender.send(Progress::Printed(piece.len() as u64));
            Ok(())
        });
        log_sender.send(Progress::LogEnded(copied.err()))
    })?;

    let (mut printed, mut log_failure, mut ended) = (0, None, None);
    // The channel closes when both threads are done.
    for step in progress {
        match step {
            Progress::Printed(bytes) => printed += bytes,
            Progress::LogEnded(Some(failure @ Failure::Sink(_))) => return Err(failure.into()),
            Progress::LogEnded(failure) => log_failure = failure,
            Progress::Detached(started) => ended = Some((*started)?.task),
        }
        if let Some(task) = ended.take_if(|task| printed >= task.bytes) {
            return Ok(task);
        }
    }
    let Some(task) = ended else { bail!(Failure::Lost) };
    let cause = log_failure.map(|failure| format!(": {failure:#}")).unwrap_or_default();
    output::hint(format_args!("only {printed} of its {} bytes of output were printed{cause}", task.bytes));
    Ok(task)
}
