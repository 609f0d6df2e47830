//! The supervisor's end of the link to one keeper.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::io::Interest;

use crate::json_lines::{self, LineReader};
use crate::keeper::protocol::{KeeperReport, LaunchSpec, Order};
use crate::model::{ProcessId, Signal};
use crate::os;
use crate::os::socket::InTransit;

/// A keeper that has not answered for this long may have been paused.
pub const WAKE_AFTER: Duration = Duration::from_millis(250);

/// Resumes a keeper. A task can pause its own keeper, which is its parent.
pub fn wake(keeper: Option<ProcessId>) {
    keeper.inspect(|&keeper| os::process::signal(keeper, &[Signal::CONT]));
}

pub struct KeeperLink {
    socket: Arc<tokio::net::UnixStream>,
    reader: LineReader,
    /// While these are held, the keeper's death does not close the link.
    pub in_transit: InTransit,
}

impl KeeperLink {
    pub fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let socket = Arc::new(tokio::net::UnixStream::from_std(socket)?);
        Ok(Self { socket, reader: LineReader::default(), in_transit: InTransit::default() })
    }

    pub async fn send_spec(&mut self, spec: &LaunchSpec, listener: UnixListener) -> io::Result<()> {
        let line = json_lines::encode(spec);
        // The socket is empty, so there is no need to wait until the runtime has seen that.
        let mut sent = os::socket::send(&*self.socket, &line, &[listener.as_fd()])?;
        self.in_transit.hold(listener);
        while sent < line.len() {
            let send = || os::socket::send(&*self.socket, &line[sent..], &[]);
            sent += self.socket.async_io(Interest::WRITABLE, send).await?;
        }
        Ok(())
    }

    /// The next report, or `None` once the keeper has closed the link.
    pub async fn next_report(&mut self) -> io::Result<Option<KeeperReport>> {
        loop {
            if let Some(report) = self.reader.next() {
                self.in_transit.release();
                return Ok(Some(report));
            }
            if !self.socket.async_io(Interest::READABLE, || self.reader.fill(&*self.socket)).await? {
                return Ok(None);
            }
        }
    }

    /// Those that came with the last report. `None` if this process had no room for them.
    pub fn take_descriptors(&mut self) -> Option<Vec<OwnedFd>> {
        self.reader.take_descriptors()
    }

    pub fn order_sender(&self) -> OrderSender {
        OrderSender(Arc::downgrade(&self.socket))
    }

    /// The link stays open for as long as this is kept.
    pub fn hold_open(&self) -> Arc<tokio::net::UnixStream> {
        self.socket.clone()
    }
}

impl AsFd for KeeperLink {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// Sends orders on a link, and does not keep it open.
#[derive(Clone)]
pub struct OrderSender(Weak<tokio::net::UnixStream>);

impl OrderSender {
    pub fn send(&self, order: &Order) {
        // An order is far smaller than the socket's buffer, and the link's reader notices a keeper that is gone.
        let _ = self.0.upgrade().map(|socket| os::socket::send(&*socket, &json_lines::encode(order), &[]));
    }
}
