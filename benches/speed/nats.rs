//! A `nats-server` of the benchmark's own, on loopback.

use std::fs;
use std::net::TcpListener;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::daemon::Daemon;
use crate::measure::wait_until;
use crate::process::OwnedChild;

pub struct Nats {
    server: Option<OwnedChild>,
    port: u16,
    folder: TempDir,
}

impl Nats {
    pub fn start() -> Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let mut nats = Self { server: None, port, folder: tempfile::tempdir()? };
        nats.launch().map(|()| nats)
    }

    fn launch(&mut self) -> Result<()> {
        let mut server = Command::new("nats-server");
        server.args(["-js", "-a", "127.0.0.1", "-p", &self.port.to_string(), "-sd"]).arg(self.folder.path());
        self.server = Some(OwnedChild::spawn(server.stderr(Stdio::null())).context("install nats-server")?);
        Ok(())
    }

    /// Kills the server, and starts it again without the messages of one stream.
    pub fn restart_without_messages(&mut self, stream: &str) -> Result<()> {
        self.server = None;
        fs::remove_dir_all(self.folder.path().join("jetstream/$G/streams").join(stream).join("msgs"))?;
        self.launch()
    }

    /// A daemon with 4 slots that has joined the fleet.
    pub fn node(&self, name: &str, pools: &[&str]) -> Result<Daemon> {
        let fleet =
            format!("[fleet]\nservers = ['nats://127.0.0.1:{}']\nnode = {name:?}\npools = {pools:?}", self.port);
        let node = Daemon::start(&format!("slots = 4\n{fleet}"))?;
        await_joined(&node).map(|()| node)
    }
}

pub fn await_joined(node: &Daemon) -> Result<()> {
    wait_until("the node has joined", || Ok(node.cli(&["fleet", "nodes"]).is_ok()))
}
