//! The MCP server: the daemon's client, offered to an agent as tools on stdin and stdout.

mod agent;
mod channel;
pub mod environment;
mod guidance;
mod schema;
mod server;
mod task_facts;
mod tool_result;
mod tools;
mod transport;

use anyhow::{Context, Result};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use crate::home::Home;

pub struct Options {
    /// The session to act for, whatever the conversation is.
    pub session: Option<String>,
    /// The user says that the host listens to Claude Code's channel. The protocol gives no way to find out.
    pub channel: bool,
}

/// Serves one host until it closes stdin.
pub fn serve(home: Home, options: Options) -> Result<()> {
    environment::remove_empty_variables()?;
    let server = server::Server::new(home, options);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let served = runtime.block_on(async {
        match server.serve(transport::Stdio::new()).await {
            Ok(running) => running.waiting().await.map(drop).context("the MCP server failed"),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(error).context("the host did not open an MCP connection"),
        }
    });
    // A thread may still be in a wait, or reading stdin.
    runtime.shutdown_background();
    served
}
