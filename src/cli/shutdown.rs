use anyhow::Result;

use super::{Exit, output};
use crate::client::shut_down;
use crate::home::Home;

const EXAMPLES: &str = "\
Examples:
  taskward shutdown                 Tasks that survive go on, and the next daemon adopts them
  taskward shutdown --stop-tasks";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Stop every task first
    #[arg(long)]
    stop_tasks: bool,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        if !shut_down(&Home::locate()?, self.stop_tasks)? {
            let survivors = "; `taskward stop --all-sessions` stops any task that outlived the last one";
            output::hint(format_args!("no daemon is running{}", if self.stop_tasks { survivors } else { "" }));
        }
        Ok(Exit::SUCCESS)
    }
}
