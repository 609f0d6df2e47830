//! The console's own port, which is open only while some pass is valid.
//!
//! The port and the passes are stored, so that an open page finds the next daemon where it left this one.

use std::fs;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use taskward::{ErrorCode, Result};
use taskward_actors::folder;
use tokio::net::TcpListener;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinHandle;

use super::passes::{Kind, Passes};
use super::visitor::Loopback;
use crate::http::{App, server};

const VERSION: u32 = 1;

/// A stored format.
#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    port: u16,
    passes: Passes,
}

#[derive(Clone)]
pub struct Door {
    file: Arc<PathBuf>,
    passes: watch::Sender<Passes>,
    /// Held for every change, which keeps the passes, the port and the file in step.
    server: Arc<Mutex<Option<Server>>>,
}

struct Server {
    address: SocketAddr,
    task: JoinHandle<()>,
}

impl Server {
    /// Returns once the port is free.
    async fn end(self) {
        self.task.abort();
        let _ = self.task.await;
    }
}

impl Door {
    pub fn new(file: PathBuf) -> Self {
        Self { file: Arc::new(file), passes: watch::Sender::default(), server: Arc::default() }
    }

    /// Opens the port that the daemon before had open, if it had.
    pub async fn restore(&self, app: &App) {
        if let Err(error) = self.reopen(app).await {
            tracing::warn!("the web console stays closed until the next `taskward console`: {error:#}");
            // Whoever has the port now may have been sent the keys.
            let _ = self.close().await;
        }
    }

    async fn reopen(&self, app: &App) -> anyhow::Result<()> {
        let unreadable = || format!("cannot read {}", self.file.display());
        let stored: Stored = match fs::read(&*self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            read => serde_json::from_slice(&read.with_context(unreadable)?).with_context(unreadable)?,
        };
        ensure!(stored.version == VERSION, "{} has version {}", self.file.display(), stored.version);
        if stored.passes.time_left().is_zero() {
            return Ok(self.close().await?);
        }
        let mut server = self.server.lock().await;
        *server = Some(self.serve(app, stored.port).await?);
        self.passes.send_replace(stored.passes);
        Ok(())
    }

    /// Opens the port, or moves it to `port`. Returns its address and a new code.
    pub(super) async fn invite(&self, app: &App, port: Option<u16>, user: Option<u32>) -> Result<(SocketAddr, String)> {
        let mut server = self.server.lock().await;
        let address = match &*server {
            Some(open) if port.is_none_or(|port| port == open.address.port()) => open.address,
            _ => {
                let opened = self.serve(app, port.unwrap_or(0)).await?;
                let address = opened.address;
                if let Some(moved) = server.replace(opened) {
                    // Its pages would go on sending their keys to a port that anyone can take.
                    self.passes.send_replace(Passes::default());
                    moved.end().await;
                }
                address
            }
        };
        let mut code = String::new();
        self.passes.send_modify(|passes| code = passes.issue(Kind::Code, user));
        self.store(address);
        Ok((address, code))
    }

    /// Trades a code for a key.
    pub(super) async fn redeem(&self, code: &str, user: Option<u32>) -> Option<String> {
        let server = self.server.lock().await;
        let (address, mut key) = (server.as_ref()?.address, None);
        let is_redeemed = self.passes.send_if_modified(|passes| {
            key = passes.redeem(code, user);
            key.is_some()
        });
        if is_redeemed {
            self.store(address);
        }
        key
    }

    pub(super) fn admits(&self, key: &str, user: Option<u32>) -> bool {
        self.passes.borrow().admits(key, user)
    }

    /// Returns once the key has expired or is withdrawn.
    pub(super) async fn lapse_of(&self, key: &str) {
        self.run_out(|passes| passes.time_left_for(key)).await;
    }

    /// Signs every page out, and closes the port.
    pub(super) async fn close(&self) -> Result<()> {
        let mut server = self.server.lock().await;
        self.passes.send_replace(Passes::default());
        if let Some(open) = server.take() {
            open.end().await;
        }
        let unremoved = |error| ErrorCode::Storage.with(format!("cannot remove {}: {error}", self.file.display()));
        folder::remove_file(&self.file).map_err(unremoved)
    }

    async fn serve(&self, app: &App, port: u16) -> Result<Server> {
        let refused = |error| {
            ErrorCode::Conflict.with(format!("cannot listen on 127.0.0.1:{port}: {error}; choose another port"))
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(refused)?;
        let address = listener.local_addr().map_err(refused)?;
        let serving = server::serve(Loopback(listener), super::loopback_router(app), app.phase.clone());
        let door = self.clone();
        let task = tokio::spawn(async move {
            tokio::select! {
                () = serving => {}
                () = door.fall_out_of_use() => {}
            }
        });
        Ok(Server { address, task })
    }

    async fn fall_out_of_use(&self) {
        loop {
            self.run_out(Passes::time_left).await;
            let mut server = self.server.lock().await;
            if self.passes.borrow().time_left().is_zero() {
                *server = None;
                // One that stays has nothing valid in it.
                let _ = folder::remove_file(&self.file);
                return;
            }
        }
    }

    async fn run_out(&self, time_left: impl Fn(&Passes) -> Duration) {
        let mut passes = self.passes.subscribe();
        loop {
            let left = time_left(&passes.borrow_and_update());
            if left.is_zero() {
                return;
            }
            let _ = tokio::time::timeout(left, passes.changed()).await;
        }
    }

    /// A full disk is when the console is wanted most, so a failure costs only the way back after a restart.
    fn store(&self, address: SocketAddr) {
        let stored = Stored { version: VERSION, port: address.port(), passes: self.passes.borrow().clone() };
        let draft = self.file.with_extension("new");
        let write = || {
            serde_json::to_writer(folder::private_file().truncate(true).open(&draft)?, &stored)?;
            fs::rename(&draft, &*self.file)
        };
        if let Err(error) = write() {
            tracing::warn!("cannot write {}: {error}", self.file.display());
            // The old one may hold a code that has been used since.
            let _ = folder::remove_file(&self.file);
        }
    }
}
