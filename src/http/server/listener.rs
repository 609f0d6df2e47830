//! The kinds of listening socket.

use std::io;

use axum::http::Extensions;
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};

use super::socket::Socket;

/// The process that connected to the Unix socket.
#[derive(Clone, Copy)]
pub struct CallerPid(pub i32);

pub trait Listener: Send + Sync + 'static {
    type Socket: Socket;

    /// How many connections it may hold, in a process that may have this many descriptors.
    fn max_connections(descriptors: u64) -> u64;

    fn next(&self) -> impl Future<Output = io::Result<Self::Socket>> + Send;

    /// What each request on this connection carries for its handler.
    fn extensions(_: &Self::Socket) -> Extensions {
        Extensions::new()
    }
}

impl Listener for UnixListener {
    type Socket = UnixStream;

    fn max_connections(descriptors: u64) -> u64 {
        (descriptors / 2).min(32_768)
    }

    async fn next(&self) -> io::Result<UnixStream> {
        Ok(self.accept().await?.0)
    }

    fn extensions(socket: &UnixStream) -> Extensions {
        let mut extensions = Extensions::new();
        if let Some(pid) = socket.peer_cred().ok().and_then(|peer| peer.pid()) {
            extensions.insert(CallerPid(pid));
        }
        extensions
    }
}

impl Listener for TcpListener {
    type Socket = TcpStream;

    fn max_connections(descriptors: u64) -> u64 {
        (descriptors / 8).min(4096)
    }

    async fn next(&self) -> io::Result<TcpStream> {
        let (socket, _) = self.accept().await?;
        // Without this, a short piece of a stream waits for the one before it to be acknowledged.
        // macOS refuses this for a connection that has closed already, which is no fault of the listener.
        let _ = socket.set_nodelay(true);
        Ok(socket)
    }
}
