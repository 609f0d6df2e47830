//! Taking connections, so that idle, slow or too many of them starve neither tasks nor other callers.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use taskward::ErrorCode;
use taskward_actors::os;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::sync::Semaphore;

use super::Phase;
use super::wire::ErrorBody;

/// How long a connection may take over the head of its next request, and then over its body.
pub const SLOWEST_REQUEST: Duration = Duration::from_secs(10);
const SPARE_DESCRIPTORS: usize = 8;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

pub trait Listener: Send + Sync + 'static {
    type Connection: AsyncRead + AsyncWrite + AsFd + Unpin + Send + 'static;

    /// How many connections it may hold, in a process that may have this many descriptors.
    fn most_connections(descriptors: u64) -> u64;
    fn next(&self) -> impl Future<Output = io::Result<Self::Connection>> + Send;

    /// A chance to tell the handlers about the connection.
    fn router_for(_: &Self::Connection, router: Router) -> Router {
        router
    }
}

impl Listener for UnixListener {
    type Connection = UnixStream;

    fn most_connections(descriptors: u64) -> u64 {
        (descriptors / 2).min(32_768)
    }

    async fn next(&self) -> io::Result<UnixStream> {
        Ok(self.accept().await?.0)
    }
}

impl Listener for TcpListener {
    type Connection = TcpStream;

    fn most_connections(descriptors: u64) -> u64 {
        (descriptors / 8).min(4096)
    }

    async fn next(&self) -> io::Result<TcpStream> {
        let (connection, _) = self.accept().await?;
        // Without this, a short piece of a stream waits for the one before it to be acknowledged.
        connection.set_nodelay(true).map(|()| connection)
    }
}

/// Serves until the supervisor is down and the last reply is out.
pub async fn serve<L: Listener>(listener: L, router: Router, phase: Phase) {
    let most = L::most_connections(getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)) as u32;
    let (places, spares) = (Arc::new(Semaphore::new(most as usize)), Spares::default());
    let accept = async {
        spares.refill();
        loop {
            let connection = next_connection(&listener, &spares).await;
            match places.clone().try_acquire_owned() {
                Ok(_) if spares.lock().is_empty() => {
                    turn_away(connection, "has no file descriptor left; end some waits or tasks, or raise its limit");
                    spares.refill();
                }
                Ok(place) => {
                    let router = L::router_for(&connection, router.clone());
                    let (phase, spares) = (phase.clone(), spares.clone());
                    tokio::spawn(async move {
                        answer(connection, router, phase).await;
                        spares.refill();
                        drop(place);
                    });
                }
                Err(_) => turn_away(connection, &format!("has {most} connections, which is its limit; try again")),
            }
        }
    };
    tokio::select! {
        () = phase.down() => drop(places.acquire_many(most).await),
        () = accept => {}
    }
}

/// Descriptors held back, so that a daemon with none left can still be asked to stop a task, or say why not.
#[derive(Clone, Default)]
struct Spares(Arc<Mutex<Vec<File>>>);

impl Spares {
    fn lock(&self) -> MutexGuard<'_, Vec<File>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn refill(&self) {
        let mut spares = self.lock();
        let missing = spares.len()..SPARE_DESCRIPTORS;
        spares.extend(missing.map_while(|_| File::open("/dev/null").ok()));
    }
}

async fn next_connection<L: Listener>(listener: &L, spares: &Spares) -> L::Connection {
    let mut has_warned = false;
    loop {
        let mut accepted = Some(listener.next().await);
        let lacks_descriptor = |error| matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE));
        if matches!(&accepted, Some(Err(error)) if lacks_descriptor(error)) && spares.lock().pop().is_some() {
            // The system reports the lack even when nobody is calling, and then the spare must be taken back.
            accepted = listener.next().now_or_never();
        }
        spares.refill();
        match accepted {
            Some(Ok(connection)) => return connection,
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

async fn answer(connection: impl AsyncRead + AsyncWrite + Unpin, router: Router, phase: Phase) {
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(SLOWEST_REQUEST);
    let mut served = pin!(server.serve_connection(TokioIo::new(connection), TowerToHyperService::new(router)));
    tokio::select! {
        biased;
        _ = served.as_mut() => return,
        () = phase.down() => served.as_mut().graceful_shutdown(),
    }
    let _ = served.await;
}

/// Without reading the request, which a peer could withhold.
fn turn_away(connection: impl AsFd, why: &str) {
    let body = serde_json::json!(ErrorBody { error: ErrorCode::Overloaded.with(format!("the daemon {why}")) });
    let body = body.to_string();
    let head = "HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\nConnection: close";
    let _ =
        os::socket::send(connection, format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes(), &[]);
}
