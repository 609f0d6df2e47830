mod attached;
mod heading;
mod misplaced_flag;
mod request;
mod restart;
mod sharing;
mod streams;

use anyhow::Result;
use taskward::{BlockedKind, Started, Status};

use super::{Caller, Exit, output, render};

const EXAMPLES: &str = "\
Examples:
  taskward run -- cargo build --release            Run a program with its arguments
  taskward run -- 'make && make check'             Run a shell line, given as one quoted word
  taskward run --name site --timeout 8h -- hugo    Later commands can call it `site`
  taskward run --after site -- ./deploy            Start once `site` has succeeded
  taskward run --wait -- cargo test                Print its output, and exit with its exit code

A DURATION is a number of seconds, or has units: 90s, 30m, 2h, 7d. A SIZE is a number of bytes, or
has a unit: 32MiB, 2GB. Defaults such as limits.timeout are settings in config.toml.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, next_line_help = true, override_usage = "taskward run [OPTIONS] [--] <COMMAND>...")]
pub struct Args {
    /// Print the task's output as it comes, and exit as `taskward wait` would. Ctrl-C stops the
    /// task. With --json, print only the result
    #[arg(long, help_heading = heading::WAITING, verbatim_doc_comment)]
    wait: bool,
    #[command(flatten)]
    request: request::Flags,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        misplaced_flag::hint(&self.request.command).into_iter().for_each(output::hint);
        let request = self.request.into_request(&caller.session)?;
        if self.wait {
            return attached::run(caller, request);
        }
        let has_waited = request.wait_secs.is_some();
        let started = caller.client.start(request)?;
        announce(caller, &started)?;
        if !(has_waited && started.task.status.is_final()) {
            return Ok(Exit::SUCCESS);
        }
        // No notice follows such a result, so it must be printed now.
        if !caller.json {
            let end = started.output.as_deref().unwrap_or_default();
            let errors = render::diagnosis(&started.errors, &[]);
            let heading = if errors.is_empty() { "" } else { "\nat the end:" };
            output::hint(format_args!("{}{errors}{heading}\n{end}", render::result(&started.task)));
        }
        Ok(Exit::of(&started.task))
    }
}

/// Prints a new task's id, and on stderr any hints about it.
pub fn announce(caller: &Caller, started: &Started) -> Result<()> {
    caller.show(started, |started| started.task.id.to_string())?;
    print_hints(started);
    let task = &started.task;
    if matches!(task.status, Status::Failed | Status::Skipped) && task.pid.is_none() && started.output.is_none() {
        output::hint(render::result(task));
    }
    Ok(())
}

fn print_hints(started: &Started) {
    if started.reused {
        output::hint(format_args!(
            "nothing was started: task {} of session {:?} has the same command, and is reused",
            started.task.id, started.task.session
        ));
    }
    started.hints.iter().for_each(output::hint);
    render::backoff(&started.task).into_iter().for_each(output::hint);
    if let Some(awaited) = render::ids(&started.task.waiting_for, render::FEW_IDS) {
        output::hint(format_args!("the task is queued, and waits for {awaited}"));
    } else if let Some(lock) = started.task.blocked_by.as_ref().filter(|blocked| blocked.kind == BlockedKind::Lock) {
        output::hint(format_args!("the task is queued, and waits for {lock}"));
    } else if started.task.status == Status::Queued && started.task.pool.is_none() {
        let blocker = render::blocked_by(&started.task).map(|what| format!(": it waits for {what}"));
        output::hint(format_args!("no slot is free, so the task is queued{}", blocker.unwrap_or_default()));
    }
}
