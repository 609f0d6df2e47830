use anyhow::Result;

use super::{Caller, Exit, run, values};

const EXAMPLES: &str = "\
Examples:
  taskward rerun build     With its first folder, environment, session and limits";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The task, by id or name
    #[arg(value_parser = values::task)]
    task: String,
    /// If the task's session has used the key before, return that task and start nothing
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        run::announce(caller, &caller.client.rerun(&caller.find(&self.task)?.id, self.idempotency_key)?)?;
        Ok(Exit::SUCCESS)
    }
}
