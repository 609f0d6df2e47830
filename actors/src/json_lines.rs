//! Messages as lines of JSON on a Unix socket, with descriptors beside them.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::os;

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("messages hold only strings, numbers and maps keyed by strings");
    line.push(b'\n');
    line
}

/// What has arrived on a socket and has not been handled yet.
#[derive(Default)]
pub struct LineReader {
    bytes: Vec<u8>,
    /// How much of `bytes` is known to hold no newline.
    searched: usize,
    descriptors: Vec<OwnedFd>,
    lost_descriptors: bool,
}

impl LineReader {
    /// Reads once from `socket`. Returns false if the other side has closed it.
    pub fn fill(&mut self, socket: impl AsFd) -> io::Result<bool> {
        let mut piece = [0; 4096];
        let received = match os::socket::receive(socket, &mut piece, &mut self.descriptors) {
            Err(error) if error.kind() == io::ErrorKind::ConnectionReset => return Ok(false),
            received => received?,
        };
        self.bytes.extend_from_slice(&piece[..received.length]);
        self.lost_descriptors |= received.lost_descriptors;
        Ok(received.length > 0)
    }

    /// The next whole message that this version knows.
    pub fn next<T: DeserializeOwned>(&mut self) -> Option<T> {
        loop {
            let Some(found) = self.bytes[self.searched..].iter().position(|&byte| byte == b'\n') else {
                self.searched = self.bytes.len();
                return None;
            };
            let rest = self.bytes.split_off(std::mem::take(&mut self.searched) + found + 1);
            if let Ok(message) = serde_json::from_slice(&std::mem::replace(&mut self.bytes, rest)) {
                return Some(message);
            }
        }
    }

    /// The descriptors that have arrived since the last call. `None` if this process had no room for some of them.
    pub fn take_descriptors(&mut self) -> Option<Vec<OwnedFd>> {
        let descriptors = std::mem::take(&mut self.descriptors);
        (!std::mem::take(&mut self.lost_descriptors)).then_some(descriptors)
    }
}
