//! Which of this machine's users a connection to the console's port comes from.

use std::io;
use std::net::{SocketAddr, SocketAddrV4};
use std::sync::Arc;

use axum::{Extension, Router};
use taskward_actors::os;
use taskward_actors::shared::blocking;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::OnceCell;

use crate::http::server::Listener;

/// A port whose requests each carry their [`Visitor`].
pub struct Loopback(pub TcpListener);

impl Listener for Loopback {
    type Connection = TcpStream;

    /// A browser opens six.
    fn most_connections(descriptors: u64) -> u64 {
        TcpListener::most_connections(descriptors).min(256)
    }

    async fn next(&self) -> io::Result<TcpStream> {
        self.0.next().await
    }

    fn router_for(connection: &TcpStream, router: Router) -> Router {
        let ends = match (connection.peer_addr(), connection.local_addr()) {
            (Ok(SocketAddr::V4(client)), Ok(SocketAddr::V4(server))) => Some((client, server)),
            _ => None,
        };
        router.layer(Extension(Visitor { ends, user: Arc::default() }))
    }
}

#[derive(Clone)]
pub struct Visitor {
    ends: Option<(SocketAddrV4, SocketAddrV4)>,
    user: Arc<OnceCell<Option<u32>>>,
}

impl Visitor {
    /// `None` for a connection that was passed on from outside, as to a virtual machine.
    pub async fn user(&self) -> Option<u32> {
        let (client, server) = self.ends?;
        let find = || blocking(move || os::loopback::client_user(client, server));
        *self.user.get_or_init(find).await
    }
}
