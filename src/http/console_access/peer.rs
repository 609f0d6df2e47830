//! Which of this machine's users a connection to the console's port comes from.

use std::io;
use std::net::{SocketAddr, SocketAddrV4};
use std::sync::Arc;

use axum::http::Extensions;
use taskward_actors::os;
use taskward_actors::shared::blocking;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::OnceCell;

use crate::http::server::Listener;

/// A port whose requests each carry their [`Peer`].
pub struct LoopbackListener(pub TcpListener);

impl Listener for LoopbackListener {
    type Socket = TcpStream;

    /// A browser opens only six connections to one server.
    fn max_connections(descriptors: u64) -> u64 {
        TcpListener::max_connections(descriptors).min(256)
    }

    async fn next(&self) -> io::Result<TcpStream> {
        self.0.next().await
    }

    fn extensions(connection: &TcpStream) -> Extensions {
        let ends = match (connection.peer_addr(), connection.local_addr()) {
            (Ok(SocketAddr::V4(client)), Ok(SocketAddr::V4(server))) => Some((client, server)),
            _ => None,
        };
        let mut extensions = Extensions::new();
        extensions.insert(Peer { ends, user: Arc::default() });
        extensions
    }
}

#[derive(Clone)]
pub struct Peer {
    ends: Option<(SocketAddrV4, SocketAddrV4)>,
    user: Arc<OnceCell<Option<u32>>>,
}

impl Peer {
    /// `None` for a connection that was forwarded from outside, for example into a virtual machine.
    pub async fn user(&self) -> Option<u32> {
        let (client, server) = self.ends?;
        let find = || blocking(move || os::loopback::client_user(client, server));
        *self.user.get_or_init(find).await
    }
}
