//! Serving connections, so that idle, slow or too many of them starve neither tasks nor other callers.

mod capacity;
mod connection;
mod listener;
mod socket;

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{Extensions, Request};
use capacity::{Capacity, Room};
pub use connection::Connection;
use futures_util::FutureExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
pub use listener::{CallerPid, Listener};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use socket::{SharedSocket, Socket};
use taskward::Error;
use taskward_actors::os;

use super::shutdown::ShutdownState;
use super::wire::ErrorBody;

/// How long a connection may take to send the head of its next request, and then again to send the body.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// The limit of each connection's read buffer, and so of a request's head.
const MAX_BUFFER_BYTES: usize = 128 << 10;
/// How long a connection past the limit waits for another to close, so that a burst of short calls is served.
const BURST_WAIT: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

/// Serves until the supervisor has shut down and the last reply is sent.
pub async fn serve<L: Listener>(listener: L, router: Router, shutdown: ShutdownState) {
    let capacity = Capacity::new(L::max_connections(getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)));
    let accept_all = async {
        let mut is_rejecting = false;
        loop {
            let socket = accept(&listener, &capacity).await;
            if matches!(capacity.room(), Room::None(_)) && !is_rejecting {
                let _ = tokio::time::timeout(BURST_WAIT, capacity.one_closed()).await;
            }
            let room = capacity.room();
            is_rejecting = matches!(room, Room::None(_));
            let connection = match room {
                Room::AnyCall => Connection::new(None),
                Room::ShortCall(why) => Connection::new(Some(why)),
                Room::None(why) => {
                    reject(socket, why);
                    capacity.refill_spares();
                    continue;
                }
            };
            let served = serve_connection(L::extensions(&socket), socket, connection, router.clone(), shutdown.clone());
            let slot = capacity.take_slot();
            tokio::spawn(async move {
                served.await;
                drop(slot);
            });
        }
    };
    tokio::select! {
        () = shutdown.finished() => capacity.all_closed().await,
        () = accept_all => {}
    }
}

async fn accept<L: Listener>(listener: &L, capacity: &Capacity) -> L::Socket {
    let lacks_descriptor = |error: &io::Error| matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE));
    let mut has_warned = false;
    loop {
        let mut accepted = Some(listener.next().await);
        if matches!(&accepted, Some(Err(error)) if lacks_descriptor(error)) && capacity.release_spare() {
            // The system reports the lack even when nobody is connecting, so this must not wait.
            accepted = listener.next().now_or_never();
        }
        capacity.refill_spares();
        match accepted {
            Some(Ok(socket)) => return socket,
            Some(Err(error)) => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!("cannot take a connection, and will try again: {error}");
                }
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
            None => {}
        }
    }
}

async fn serve_connection(
    mut extensions: Extensions,
    socket: impl Socket,
    connection: Connection,
    router: Router,
    shutdown: ShutdownState,
) {
    extensions.insert(connection.clone());
    let (socket, router) = (Arc::new(socket), TowerToHyperService::new(router));
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().extend(extensions.clone());
        router.call(request)
    });
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(REQUEST_TIMEOUT).max_buf_size(MAX_BUFFER_BYTES);
    server.keep_alive(!connection.is_for_one_short_call());
    let mut served = pin!(server.serve_connection(TokioIo::new(SharedSocket(socket.clone())), service));
    // hyper stops reading once it has any bytes past the current request, and then it misses the end of the stream.
    let hung_up_while_waiting = async {
        connection.waiting().await;
        socket.hung_up().await;
    };
    tokio::select! {
        biased;
        _ = served.as_mut() => return,
        () = hung_up_while_waiting => return,
        () = shutdown.finished() => served.as_mut().graceful_shutdown(),
    }
    let _ = served.await;
}

/// Replies without reading the request, which a peer could withhold.
fn reject(socket: impl Socket, error: Error) {
    let body = serde_json::json!(ErrorBody { error }).to_string();
    let head = "HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\nConnection: close";
    let _ = os::socket::send(socket, format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes(), &[]);
}
