//! The verb by which the Python and Node clients start and find the daemon, under the same rules as any command.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;

use super::{Exit, output};
use crate::client::Client;
use crate::home::Home;
use crate::http::wire::{API_LEVEL, Health};

const EXAMPLES: &str = "\
Examples:
  taskward ensure-daemon
  taskward ensure-daemon --replace-older    Use this after an upgrade. Tasks keep running";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Start a daemon only if the last one crashed, not if it was shut down. This is
    /// for a client library that has lost its connection
    #[arg(long, verbatim_doc_comment)]
    reconnect: bool,
    /// Replace a daemon that is older than this program
    #[arg(long)]
    replace_older: bool,
}

#[derive(Serialize)]
struct Daemon {
    socket: PathBuf,
    version: String,
    api_level: u32,
    /// Whether it is older than this program.
    outdated: bool,
    replaced: bool,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let home = Home::locate()?;
        let socket = home.socket();
        let client = if self.reconnect { Client::reconnecting(home) } else { Client::new(home) };
        let found = client.health()?;
        let replaced = self.replace_older && found.api_level < API_LEVEL && client.replace_older_daemon()?;
        let Health { version, api_level, .. } = if self.replace_older { client.health()? } else { found };
        let daemon = Daemon { socket, version, api_level, outdated: api_level < API_LEVEL, replaced };
        output::lines(&serde_json::to_string(&daemon).context("cannot print the socket's path as JSON")?)?;
        Ok(Exit::SUCCESS)
    }
}
