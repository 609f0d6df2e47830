//! The socket and the optional TCP ports.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use taskward_actors::{folder, os};
use tokio::net::{TcpListener, UnixListener};
use tokio::task::JoinSet;

use super::token;
use crate::config::Config;
use crate::home::Home;
use crate::http::{self, App};

/// Bound and not yet served: a client that connects now waits for its answer.
pub struct Listeners {
    socket: UnixListener,
    socket_file: SocketFile,
    /// With the token that its callers must present.
    api: Option<(TcpListener, String)>,
    metrics: Option<TcpListener>,
}

/// Unlinks the socket when dropped.
pub struct SocketFile(PathBuf);

impl Drop for SocketFile {
    fn drop(&mut self) {
        // If this fails, the next daemon replaces the stale socket.
        let _ = folder::remove_file(&self.0);
    }
}

impl Listeners {
    /// The caller holds the home's lock, so a socket that is there already is stale.
    pub async fn bind(home: &Home, config: &Config) -> Result<Self> {
        let api = bind_tcp("listen", config.listen).await?;
        let metrics = bind_tcp("metrics_listen", config.metrics_listen).await?;
        let api = api.map(|port| token::load_or_create(&home.token_file()).map(|token| (port, token))).transpose()?;

        let path = home.socket();
        let bind = || {
            folder::remove_file(&path)?;
            let socket = os::socket::listen(&path)?;
            socket.set_nonblocking(true)?;
            UnixListener::from_std(socket)
        };
        let socket = bind().with_context(|| format!("cannot listen at {}", path.display()))?;
        Ok(Self { socket, socket_file: SocketFile(path), api, metrics })
    }

    /// Each server ends once the supervisor is down and its last reply is out.
    pub fn serve(self, app: &App) -> (JoinSet<()>, SocketFile) {
        let mut servers = JoinSet::new();
        servers.spawn(http::serve(self.socket, http::socket_router(app), app.shutdown.clone()));
        if let Some((port, token)) = self.api {
            servers.spawn(http::serve(port, http::tcp_router(app, token), app.shutdown.clone()));
        }
        if let Some(port) = self.metrics {
            servers.spawn(http::serve(port, http::metrics_router(app), app.shutdown.clone()));
        }
        (servers, self.socket_file)
    }
}

async fn bind_tcp(setting: &str, address: Option<SocketAddr>) -> Result<Option<TcpListener>> {
    let Some(address) = address else { return Ok(None) };
    let port = TcpListener::bind(address).await;
    let port = port.with_context(|| format!("cannot listen on {address}; free it, or change `{setting}`"))?;
    tracing::info!("{setting} is http://{}", port.local_addr()?);
    if !address.ip().is_loopback() {
        tracing::warn!("{setting} is open to other machines, and its traffic is not encrypted");
    }
    Ok(Some(port))
}
