use anyhow::Result;
use taskward::Signal;

use super::{Caller, Exit, render, values};

const EXAMPLES: &str = "\
Examples:
  taskward signal server HUP";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The task, by id or name
    #[arg(value_parser = values::task)]
    task: String,
    /// A name such as INT, SIGHUP or usr1, or a number. The signal is sent to the
    /// command's process group
    #[arg(verbatim_doc_comment)]
    signal: Signal,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        let task = caller.client.signal(&caller.find_unfinished(&self.task)?.id, self.signal)?;
        caller.show(&task, |task| format!("{} ({}) was sent {}", task.id, render::name(task), self.signal))?;
        Ok(Exit::SUCCESS)
    }
}
