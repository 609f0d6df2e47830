use anyhow::Result;

use super::Exit;
use super::caller::named_session;
use crate::home::Home;
use crate::mcp::{self, Options};

const EXAMPLES: &str = "\
Examples:
  taskward mcp              The command to give a host for a stdio server
  taskward mcp --channel    For a Claude Code that has this server's channel switched on";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The host listens to this server's channel, so the agent may be promised a wake-up
    #[arg(long)]
    channel: bool,
}

impl Args {
    // Its large stack frame would otherwise be paged in for every verb.
    #[inline(never)]
    pub fn run(self, session: Option<String>) -> Result<Exit> {
        mcp::serve(Home::locate()?, Options { session: named_session(session)?, channel: self.channel })?;
        Ok(Exit::SUCCESS)
    }
}
