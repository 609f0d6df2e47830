use std::time::Duration;

use anyhow::{Context, Result, bail};
use taskward::Task;
use taskward_actors::shared::text;

use super::{Caller, Exit, render, values};

const EXAMPLES: &str = "\
Examples:
  taskward extend build 2h     Let it run for two hours in total";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The task, by id or name
    #[arg(value_parser = values::task)]
    task: String,
    /// The new timeout, in seconds or with a unit as in 2h. It counts from the task's
    /// start, so it must be longer than the task has already run
    #[arg(value_parser = values::seconds, required_unless_present = "timeout", verbatim_doc_comment)]
    duration: Option<u64>,
    /// Another way to give DURATION
    #[arg(long, value_name = "DURATION", value_parser = values::seconds, conflicts_with = "duration")]
    timeout: Option<u64>,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        let timeout_secs = self.duration.or(self.timeout).context("give the new timeout")?;
        let task = caller.find_unfinished(&self.task)?;
        // Whoever means "ten minutes more" must not stop the task by it.
        if let Some(ran) =
            task.attempt_duration().filter(|ran| !task.status.is_final() && ran.as_secs() >= timeout_secs)
        {
            let (id, ran) = (&task.id, text::duration(ran));
            bail!("a timeout counts from the start, and task {id} has run for {ran}; give a longer one, or stop it");
        }
        caller.show(&caller.client.extend(&task.id, timeout_secs)?, describe)?;
        Ok(Exit::SUCCESS)
    }
}

fn describe(task: &Task) -> String {
    let timeout = text::duration(Duration::from_secs(task.timeout_secs));
    let until = task.deadline.map(|deadline| format!(", until {deadline}")).unwrap_or_default();
    format!("{} ({}) may run for {timeout}{until}", task.id, render::name(task))
}
