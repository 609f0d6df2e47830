//! The keeper's end of its link to a supervisor.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use super::protocol::{KeeperReport, LaunchSpec, Order};
use crate::json_lines::{self, LineReader};
use crate::model::Moment;
use crate::os::socket::{self, InTransit};

pub struct SupervisorLink {
    socket: UnixStream,
    reader: LineReader,
    /// Held until the supervisor is next heard from.
    pub in_transit: InTransit,
}

impl SupervisorLink {
    pub fn new(socket: UnixStream) -> Self {
        Self { socket, reader: LineReader::default(), in_transit: InTransit::default() }
    }

    /// A failure shows as the link's end when it is next read, after any orders that are still in it.
    pub fn send(&self, report: &KeeperReport, descriptors: &[BorrowedFd<'_>]) {
        let line = json_lines::encode(report);
        // The system limits the descriptors in transit. The supervisor notices that they are missing, and asks again.
        if socket::send(&self.socket, &line, descriptors).is_err() && !descriptors.is_empty() {
            let _ = socket::send(&self.socket, &line, &[]);
        }
    }

    /// Sends a report of something that happened `at`.
    pub fn send_timed(&self, report: &KeeperReport, at: Moment) {
        let time = at.monotonic.map(KeeperReport::MonotonicTime);
        let lines: Vec<u8> = time.iter().chain([report]).flat_map(json_lines::encode).collect();
        let _ = socket::send(&self.socket, &lines, &[]);
    }

    /// Reads once, and blocks if nothing has arrived. Returns false if the supervisor has closed the link.
    pub fn receive(&mut self) -> bool {
        let is_open = self.reader.fill(&self.socket).unwrap_or(false);
        self.in_transit.release();
        is_open
    }

    pub fn next_order(&mut self) -> Option<Order> {
        self.reader.next()
    }

    /// Waits for the first message, and for the socket that comes with it. `None` unless all of it arrives.
    pub fn receive_spec(&mut self) -> Option<(LaunchSpec, Option<OwnedFd>)> {
        while self.receive() {
            if let Some(spec) = self.reader.next() {
                return Some((spec, self.reader.take_descriptors().and_then(|mut all| all.pop())));
            }
        }
        None
    }
}

impl AsFd for SupervisorLink {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
