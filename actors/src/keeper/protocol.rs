//! The messages between a supervisor and a keeper, each a line of JSON.
//!
//! A keeper may be older than the supervisor that adopts it, so this is a stored format. Add messages, and fields
//! with defaults, and change nothing. Each side passes over a line that it does not know. The first release also had
//! the orders `spill` and `stay`, so those names are taken.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::life::process::{Event, Exit, Facts, LeftoverProcesses};
use crate::model::{
    Cause, Launch, Moment, MonotonicTime, OsText, Pane, ProcessId, ProcessIdentity, Signal, Stream, Timestamp, Usage,
};

pub const VERSION: u32 = 1;

/// The first message to a new keeper. Its listening socket comes with it.
#[derive(Serialize, Deserialize)]
pub struct LaunchSpec {
    pub launch: Launch,
    pub folder: OsText,
    pub pane: Option<Pane>,
    /// Whether to show the log on stdout.
    pub mirror: bool,
    /// Identifies the file of that socket. A supervisor revokes the launch by removing the file.
    #[serde(default)]
    pub socket_inode: u64,
    /// Whether to use the portable back end.
    #[serde(default)]
    pub portable: bool,
}

/// From a supervisor to a keeper.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// The task is being stopped for this reason.
    Cause(Cause),
    /// The log ends here. Output is about to be dropped.
    CutLog(Cause),
    HandedBack,
    /// A new timeout, in seconds from the start.
    Timeout(u64),
    Terminate,
    Kill,
    Signal(Signal),
    /// Answers [`KeeperReport::ListDescendants`]. `None` if there are too many for a message.
    Descendants(Option<Vec<ProcessId>>),
    /// Report once, when this pipe has output or has ended.
    WatchOutput(Stream),
    /// Send a descriptor of this pipe.
    LendOutput(Stream),
    /// Move up to `most` bytes from this pipe to `position` in its log's file.
    Log {
        stream: Stream,
        position: u64,
        most: u64,
    },
    /// The result is stored, and the keeper may exit.
    Release,
}

/// From a keeper to a supervisor.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeeperReport {
    /// The first message on each link. The output pipes come with it, and then any socket to the input server.
    Hello(Box<KeeperState>),
    /// In place of `Hello`: nothing was launched.
    Refused(String),
    /// The monotonic time of the `Exited` or `Emptied` that follows.
    MonotonicTime(MonotonicTime),
    Exited(Exit, Timestamp),
    Emptied(Option<Usage>, Timestamp),
    #[serde(rename = "found")]
    LeftoversFound(LeftoverProcesses),
    /// The keeper has begun a stop by itself, as the supervisor let the deadline pass.
    Stopped(Cause),
    /// Asks for the task's processes. One scan of the process table by the supervisor answers all keepers that ask.
    ListDescendants,
    /// Answers [`Order::WatchOutput`].
    OutputWaiting(Stream),
    /// Answers [`Order::WatchOutput`]: the pipe is empty, and has no writer left.
    OutputEnded(Stream),
    /// Answers [`Order::LendOutput`]. The descriptor comes with it.
    OutputPipe(Stream),
    /// Answers [`Order::Log`] with the number of bytes, or with why the log must end.
    Logged(Result<u64, Cause>),
}

impl KeeperReport {
    /// The event that this reports, if any. `monotonic` carries a time from one report to the next.
    pub fn into_event(self, monotonic: &mut Option<MonotonicTime>) -> Option<Event> {
        match self {
            Self::Exited(exit, wall) => Some(Event::Exited(exit, Moment { wall, monotonic: monotonic.take() })),
            Self::Emptied(usage, wall) => Some(Event::Emptied(usage, Moment { wall, monotonic: monotonic.take() })),
            Self::LeftoversFound(leftovers) => Some(Event::LeftoversFound(leftovers)),
            Self::Stopped(cause) => Some(Event::Stop(cause)),
            Self::MonotonicTime(time) => {
                *monotonic = Some(time);
                None
            }
            _ => None,
        }
    }
}

/// All that a keeper knows. It is also what the launch mark and the exit record hold.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct KeeperState {
    pub version: u32,
    pub facts: Facts,
    #[serde(rename = "trace")]
    pub identity: ProcessIdentity,
    /// By the monotonic clock, so that a change of the wall clock moves no deadline.
    pub running_for: Duration,
    /// Whether the last descriptor of a `Hello` is a socket to the input server.
    #[serde(default, rename = "has_line")]
    pub has_input: bool,
    /// How many output pipes the keeper has. `None` for a keeper that can neither watch nor lend them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lendable_outputs: Option<usize>,
    /// The inode of the command's stdin, if that is a pipe and more can be sent. The first release does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stdin_pipe: Option<u64>,
    /// Whether it knows [`Order::Log`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub logs_on_order: bool,
}
