use std::time::Duration;

use anyhow::{Context, Result, bail};
use taskward::Task;
use taskward_actors::shared::text;

use super::{Caller, Exit, render, values};

const EXAMPLES: &str = "\
Examples:
  taskward extend build 2h     It may now run for two hours in all";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The task, by id or name
    #[arg(value_parser = values::task)]
    task: String,
    /// How long it may run in all, in seconds or as in 2h
    #[arg(value_parser = values::seconds, required_unless_present = "timeout")]
    duration: Option<u64>,
    /// The same, as a flag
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
