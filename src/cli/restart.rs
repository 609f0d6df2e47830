use anyhow::Result;

use super::{Caller, Exit, run, values};

const EXAMPLES: &str = "\
Examples:
  taskward restart site

The new task starts once all processes of the old one have exited. It has the same command, name,
folder, environment, session and limits.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The task, by id or name
    #[arg(value_parser = values::task)]
    task: String,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        run::announce(caller, &caller.client.restart(&caller.find_unfinished(&self.task)?)?)?;
        Ok(Exit::SUCCESS)
    }
}
