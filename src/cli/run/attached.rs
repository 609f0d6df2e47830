//! `run --wait`. It needs no signal handler: however this process dies, its connection closes and the task is cancelled.

use std::io::{self, Write};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use taskward::{Request, Started, Status, Stream, Task};

use crate::cli::{Caller, Exit, output, render};
use crate::client::{self, Attachment, Client, Deadline, Failure};
use crate::stop_marker::StopCause;

pub fn run(caller: &Caller, request: Request) -> Result<Exit> {
    let deadline = Deadline::after(request.wait_secs.map(Duration::from_secs));
    let (started, attachment) = caller.client.start_attached(request)?;
    super::print_hints(&started);
    let task = if caller.json {
        let ended = wait_for_end(&caller.client, attachment, deadline)?;
        caller.show(&ended, |_| String::new())?;
        ended.task
    } else {
        let ended = stream(&caller.client, started.task, attachment, deadline)?;
        ended.hints.iter().filter(|hint| !started.hints.contains(hint)).for_each(output::hint);
        ended.task
    };
    if !task.status.is_final() {
        let unfinished = format!("task {0} was left {1}; `taskward wait {0}` gets its result", task.id, task.status);
        if !deadline.has_passed() && task.needs_input.is_none() {
            bail!("the daemon was shut down, and {unfinished}");
        }
        output::hint(unfinished);
    } else if !needs_no_explanation(&task) {
        output::hint(render::result(&task));
    }
    Ok(Exit::of(&task))
}

/// A daemon that gets SIGTERM hands the task back. This then waits for it through the next daemon.
fn wait_for_end(client: &Client, attachment: Attachment, deadline: Deadline) -> client::Result<Started> {
    let started = attachment.finish()?;
    let was_expected = started.task.status.is_final() || started.task.needs_input.is_some() || deadline.has_passed();
    if was_expected || client.stop_cause() == Some(StopCause::Requested) {
        return Ok(started);
    }
    output::hint(format_args!("waiting for the daemon to restart; Ctrl-C no longer stops task {}", started.task.id));
    match client.wait_for_started(started.clone(), deadline) {
        Err(Failure::ShutDown | Failure::Restarting) => Ok(started),
        ended => ended,
    }
}

/// Whether its output and exit code explain its end, as they would if it had run in the foreground.
fn needs_no_explanation(task: &Task) -> bool {
    let has_exited = task.pid.is_some() && task.exit_code.is_some();
    let is_own_status = task.status == Status::Succeeded || (task.status == Status::Failed && has_exited);
    is_own_status
        && task.capture_complete
        && task.leftover_processes == 0
        && task.attempt <= 1
        && task.pipe_status.is_none()
}

enum Progress {
    /// The offset that a log has been printed to.
    Printed(Stream, u64),
    LogEnded(Option<Failure>),
    Detached(Box<client::Result<Started>>),
}

/// Prints the logs until the attachment has ended, and all that was logged by then is out.
fn stream(client: &Client, task: Task, attachment: Attachment, deadline: Deadline) -> Result<Started> {
    let (sender, progress) = mpsc::channel();
    for stream in [Stream::Stdout].into_iter().chain(task.stderr.is_some().then_some(Stream::Stderr)) {
        let (client, task, sender) = (client.clone(), task.clone(), sender.clone());
        thread::Builder::new().spawn(move || print_log(&client, task, stream, &sender))?;
    }
    let client = client.clone();
    thread::Builder::new()
        .spawn(move || sender.send(Progress::Detached(Box::new(wait_for_end(&client, attachment, deadline)))))?;

    let sizes = |task: &Task| [task.bytes, task.stderr.as_ref().map_or(0, |log| log.bytes)];
    let (mut printed, mut log_failure, mut ended) = ([0; 2], None, None);
    // The channel closes when all threads are done.
    for step in progress {
        match step {
            Progress::Printed(stream, offset) => printed[stream as usize] = offset,
            Progress::LogEnded(Some(failure @ Failure::Sink(_))) => return Err(failure.into()),
            Progress::LogEnded(failure) => log_failure = failure.or(log_failure),
            Progress::Detached(started) => ended = Some((*started)?),
        }
        if let Some(ended) =
            ended.take_if(|ended| printed.iter().zip(sizes(&ended.task)).all(|(&out, size)| out >= size))
        {
            return Ok(ended);
        }
    }
    let Some(ended) = ended else { bail!(Failure::ConnectionLost) };
    let cause = log_failure.map(|failure| format!(": {failure:#}")).unwrap_or_default();
    let [printed, logged] = [printed, sizes(&ended.task)].map(|both| both.iter().sum::<u64>());
    output::hint(format_args!("only {printed} of its {logged} bytes of output were printed{cause}"));
    Ok(ended)
}

fn print_log(client: &Client, task: Task, stream: Stream, progress: &mpsc::Sender<Progress>) {
    let mut note_gap = output::gaps(0);
    let copied = client.copy_log(task, stream, 0, true, |offset, piece| {
        note_gap(offset, piece);
        match stream {
            Stream::Stdout => output::bytes(piece)?,
            Stream::Stderr => io::stderr().write_all(piece)?,
        }
        let _ = progress.send(Progress::Printed(stream, offset + piece.len() as u64));
        Ok(())
    });
    let _ = progress.send(Progress::LogEnded(copied.err()));
}
