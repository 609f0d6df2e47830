use anyhow::Result;

use super::{Caller, Exit};

const EXAMPLES: &str = "\
Examples:
  taskward admission        Print `on` or `off`
  taskward admission off";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The new state, which is kept when the daemon restarts. Leave it out to print the current state
    state: Option<State>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum State {
    /// Allow tasks to start
    On,
    /// Stop all tasks in all sessions, and refuse new ones
    Off,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        let admission = match self.state {
            Some(state) => caller.client.set_admission(state == State::On)?,
            None => caller.client.admission()?,
        };
        caller.show(&admission, |admission| if admission.open { "on" } else { "off" }.to_owned())?;
        Ok(Exit::SUCCESS)
    }
}
