use anyhow::Result;

use super::{Exit, output};
use crate::client::shut_down;
use crate::home::Home;

const EXAMPLES: &str = "\
Examples:
  taskward shutdown                 Tasks keep running, and the next daemon takes them over
  taskward shutdown --stop-tasks

Tasks that were run with --no-survive or `--launcher direct` always stop with the daemon.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Stop all tasks in all sessions first
    #[arg(long)]
    stop_tasks: bool,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        if !shut_down(&Home::locate()?, self.stop_tasks)? {
            let survivors = "; `taskward stop --all-sessions` stops any tasks that an earlier daemon left running";
            output::hint(format_args!("no daemon is running{}", if self.stop_tasks { survivors } else { "" }));
        }
        Ok(Exit::SUCCESS)
    }
}
