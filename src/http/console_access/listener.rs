//! The console's own port, which is open only while some code or key is valid.
//!
//! The port and the credentials are stored, so that an open page keeps working after the daemon restarts.

use std::fs;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::Router;
use serde::{Deserialize, Serialize};
use taskward::{ErrorCode, Result};
use taskward_actors::folder;
use tokio::net::TcpListener;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinHandle;

use super::credentials::{Credentials, Kind};
use super::peer::LoopbackListener;
use crate::http::server;
use crate::http::shutdown::ShutdownState;

const VERSION: u32 = 1;

/// A stored format.
#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    port: u16,
    #[serde(rename = "passes")]
    credentials: Credentials,
}

#[derive(Clone)]
pub struct ConsoleListener {
    file: Arc<PathBuf>,
    shutdown: ShutdownState,
    credentials: watch::Sender<Credentials>,
    /// Held for every change, which keeps the credentials, the port and the file in step.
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

impl ConsoleListener {
    pub fn new(file: PathBuf, shutdown: ShutdownState) -> Self {
        Self { file: Arc::new(file), shutdown, credentials: watch::Sender::default(), server: Arc::default() }
    }

    /// Opens the port again if the previous daemon had it open.
    pub async fn restore(&self, router: impl FnOnce() -> Router) {
        if let Err(error) = self.reopen(router).await {
            tracing::warn!("the web console stays closed until the next `taskward console`: {error:#}");
            // Whoever has the port now may have been sent the keys.
            let _ = self.close().await;
        }
    }

    async fn reopen(&self, router: impl FnOnce() -> Router) -> anyhow::Result<()> {
        let unreadable = || format!("cannot read {}", self.file.display());
        let stored: Stored = match fs::read(&*self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            read => serde_json::from_slice(&read.with_context(unreadable)?).with_context(unreadable)?,
        };
        ensure!(stored.version == VERSION, "{} has version {}", self.file.display(), stored.version);
        if stored.credentials.time_left().is_zero() {
            return Ok(self.close().await?);
        }
        let mut server = self.server.lock().await;
        *server = Some(self.serve(router(), stored.port).await?);
        self.credentials.send_replace(stored.credentials);
        Ok(())
    }

    /// Opens the port, or moves it to `port`. Returns its address and a new code.
    pub async fn issue_code(
        &self,
        router: impl FnOnce() -> Router,
        port: Option<u16>,
        user: Option<u32>,
    ) -> Result<(SocketAddr, String)> {
        let mut server = self.server.lock().await;
        let address = match &*server {
            Some(open) if port.is_none_or(|port| port == open.address.port()) => open.address,
            _ => {
                let opened = self.serve(router(), port.unwrap_or(0)).await?;
                let address = opened.address;
                if let Some(moved) = server.replace(opened) {
                    // Its pages would go on sending their keys to a port that anyone can take.
                    self.credentials.send_replace(Credentials::default());
                    moved.end().await;
                }
                address
            }
        };
        let mut code = String::new();
        self.credentials.send_modify(|credentials| code = credentials.issue(Kind::Code, user));
        self.store(address);
        Ok((address, code))
    }

    /// Trades a code for a key.
    pub async fn redeem(&self, code: &str, user: Option<u32>) -> Option<String> {
        let server = self.server.lock().await;
        let (address, mut key) = (server.as_ref()?.address, None);
        let is_redeemed = self.credentials.send_if_modified(|credentials| {
            key = credentials.redeem(code, user);
            key.is_some()
        });
        if is_redeemed {
            self.store(address);
        }
        key
    }

    pub fn accepts(&self, key: &str, user: Option<u32>) -> bool {
        self.credentials.borrow().accepts(key, user)
    }

    /// Returns once the key has expired or is withdrawn.
    pub async fn key_expired(&self, key: &str) {
        self.wait_for_expiry(|credentials| credentials.time_left_for(key)).await;
    }

    /// Signs every page out, and closes the port.
    pub async fn close(&self) -> Result<()> {
        let mut server = self.server.lock().await;
        self.credentials.send_replace(Credentials::default());
        if let Some(open) = server.take() {
            open.end().await;
        }
        let unremoved = |error| ErrorCode::Storage.with(format!("cannot remove {}: {error}", self.file.display()));
        folder::remove_file(&self.file).map_err(unremoved)
    }

    async fn serve(&self, router: Router, port: u16) -> Result<Server> {
        let refused = |error| {
            ErrorCode::Conflict.with(format!("cannot listen on 127.0.0.1:{port}: {error}; choose another port"))
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(refused)?;
        let address = listener.local_addr().map_err(refused)?;
        let serving = server::serve(LoopbackListener(listener), router, self.shutdown.clone());
        let console = self.clone();
        let task = tokio::spawn(async move {
            tokio::select! {
                () = serving => {}
                () = console.close_when_unused() => {}
            }
        });
        Ok(Server { address, task })
    }

    async fn close_when_unused(&self) {
        loop {
            self.wait_for_expiry(Credentials::time_left).await;
            let mut server = self.server.lock().await;
            if self.credentials.borrow().time_left().is_zero() {
                *server = None;
                // If the file cannot be removed, nothing in it is valid anyway.
                let _ = folder::remove_file(&self.file);
                return;
            }
        }
    }

    async fn wait_for_expiry(&self, time_left: impl Fn(&Credentials) -> Duration) {
        let mut credentials = self.credentials.subscribe();
        loop {
            let left = time_left(&credentials.borrow_and_update());
            if left.is_zero() {
                return;
            }
            let _ = tokio::time::timeout(left, credentials.changed()).await;
        }
    }

    /// The console must work on a full disk, so a failure here only means signing in again after a restart.
    fn store(&self, address: SocketAddr) {
        let stored = Stored { version: VERSION, port: address.port(), credentials: self.credentials.borrow().clone() };
        let draft = self.file.with_extension("new");
        let write = || {
            serde_json::to_writer(folder::private_file().truncate(true).open(&draft)?, &stored)?;
            fs::rename(&draft, &*self.file)
        };
        if let Err(error) = write() {
            tracing::warn!("cannot write {}: {error}", self.file.display());
            // The old file may hold a code that has been used since.
            let _ = folder::remove_file(&self.file);
        }
    }
}
