//! What a supervisor and a keeper say to each other: one line of JSON for each message.
//!
//! A keeper may be older than the supervisor that adopts it, so this is a stored format. Add messages, and fields
//! with defaults, and change nothing. Each side passes over a line that it does not know.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::folder::Folder;
use crate::life::process::{Census, Exit, Facts};
use crate::model::{Cause, Launch, OsText, Pane, ProcessIdentity, Signal, Stream, Timestamp, Usage};
use crate::os;

pub const VERSION: u32 = 1;

/// The first message of a task. A listening socket comes with it, unless the keeper is to go on with its last one.
#[derive(Serialize, Deserialize)]
pub struct Charter {
    pub launch: Launch,
    pub folder: OsText,
    pub pane: Option<Pane>,
    /// Whether to show the log on stdout.
    pub mirror: bool,
    /// A file to make the mark of.
    #[serde(default)]
    pub spare_mark: Option<OsText>,
}

impl Charter {
    pub fn new(launch: Launch, folder: &Folder, pane: Option<Pane>, mirror: bool) -> Self {
        Self { launch, folder: folder.root().into(), pane, mirror, spare_mark: None }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// The task is being stopped for this reason.
    Cause(Cause),
    /// The log ends here. Output is about to be dropped.
    CutLog(Cause),
    /// A pipe comes with this. What is in it when the link closes belongs in the log, before any more of the output.
    Spill(Stream),
    HandedBack,
    /// A new timeout, in seconds from the start.
    Timeout(u64),
    Terminate,
    Kill,
    Signal(Signal),
    /// The result is stored, and the keeper may go.
    Release,
    /// The same, but it is to wait for another charter. Only the supervisor that sent it the last one says this.
    Stay,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    /// The first message on each link. The output pipes come with it, and then any line to the console.
    Hello(Box<State>),
    /// In place of a greeting: nothing was launched.
    Refused(String),
    Exited(Exit, Timestamp),
    Emptied(Option<Usage>, Timestamp),
    Found(Census),
    /// The keeper has begun a stop by itself, as the supervisor let the deadline pass.
    Stopped(Cause),
}

/// All that a keeper knows. It is also what the launch mark and the exit record hold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub version: u32,
    pub facts: Facts,
    #[serde(rename = "trace")]
    pub identity: ProcessIdentity,
    /// By the monotonic clock, so that a change of the wall clock moves no deadline.
    pub running_for: Duration,
    /// Whether the last descriptor of a greeting is a line to the console.
    #[serde(default)]
    pub has_line: bool,
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("messages hold only strings, numbers and maps keyed by strings");
    line.push(b'\n');
    line
}

/// What has arrived on a link and has not been handled yet.
#[derive(Default)]
pub struct Inbound {
    bytes: Vec<u8>,
    /// How much of `bytes` is known to hold no newline.
    searched: usize,
    descriptors: Vec<OwnedFd>,
}

impl Inbound {
    /// Reads once from `socket`. Returns false if the other side has closed it.
    pub fn fill(&mut self, socket: impl AsFd) -> io::Result<bool> {
        let mut piece = [0; 4096];
        let length = match os::socket::receive(socket, &mut piece, &mut self.descriptors) {
            Err(error) if error.kind() == io::ErrorKind::ConnectionReset => 0,
            received => received?,
        };
        self.bytes.extend_from_slice(&piece[..length]);
        Ok(length > 0)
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

    pub fn take_descriptor(&mut self) -> Option<OwnedFd> {
        self.descriptors.pop()
    }

    pub fn take_first_descriptor(&mut self) -> Option<OwnedFd> {
        (!self.descriptors.is_empty()).then(|| self.descriptors.remove(0))
    }

    pub fn take_descriptors(&mut self) -> Vec<OwnedFd> {
        std::mem::take(&mut self.descriptors)
    }
}
