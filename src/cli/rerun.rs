use anyhow::Result;

use super::{Caller, Exit, run, values};

const EXAMPLES: &str = "\
Examples:
  taskward rerun build

The new task has the same command, name, folder, environment, session and limits. If the old task is
still running, it keeps running; `taskward restart` stops it first.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The task, by id or name
    #[arg(value_parser = values::task)]
    task: String,
    /// Make this call safe to repeat: if the task's session has already started a
    /// task with this key, return that task and start nothing
    #[arg(long, value_name = "KEY", verbatim_doc_comment)]
    idempotency_key: Option<String>,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        run::announce(caller, &caller.client.rerun(&caller.find(&self.task)?.id, self.idempotency_key)?)?;
        Ok(Exit::SUCCESS)
    }
}
