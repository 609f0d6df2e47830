use anyhow::Result;

use super::Exit;
use super::caller::named_session;
use crate::home::Home;
use crate::mcp::{self, Options};

const EXAMPLES: &str = "\
Examples:
  taskward mcp    Give this command to an agent host as a stdio MCP server

`taskward hook install` does that for you, and sets up the host's hooks too.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Tell the agent that it will be woken when a task ends. Use this only if Claude
    /// Code was started with this server's channel (a preview feature) enabled
    #[arg(long, verbatim_doc_comment)]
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
