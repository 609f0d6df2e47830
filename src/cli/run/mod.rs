mod attached;
mod request;
mod restart;
mod sharing;
mod streams;

use anyhow::Result;
use taskward::{BlockedKind, Started, Status};

use super::{Caller, Exit, output, render};

const EXAMPLES: &str = "\
Examples:
  taskward run -- cargo build --release            Several words are a program and its arguments
  taskward run -- 'make && make check'             One word is a shell line
  taskward run --name site --timeout 8h -- hugo    Later commands can call it `site`
  taskward run --after site -- ./deploy            Start once `site` has succeeded
  taskward run --wait -- cargo test                Stay with it, and exit as it does";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Stay attached: print its output and exit as `wait` does. Ctrl-C stops the task
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    request: request::Flags,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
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
            "nothing was started, as task {} of session {:?} is reused",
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
