//! How near this process is to its limit on open files.
//!
//! The system gives out the lowest free number, so a new descriptor's number says how many are in use at least. Keeping
//! what is held for long below some number leaves the numbers above it for callers, the store and the logs.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};

use nix::libc;
use rustix::process::{Resource, getrlimit};

const LARGEST_RESERVE: u64 = 256;

/// From the most room to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pressure {
    /// Less than an eighth of the limit is in use.
    Low,
    /// There is room, but a task should hold as few descriptors as it can.
    High,
    /// Only the reserve is left: the last quarter of the limit, and at most 256.
    InReserve,
    /// Half of the reserve is gone too.
    Critical,
}

impl Pressure {
    /// The pressure when this descriptor was opened.
    pub fn at(descriptor: impl AsFd) -> Self {
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let reserve = (limit / 4).min(LARGEST_RESERVE);
        match u64::from(descriptor.as_fd().as_raw_fd().unsigned_abs()) {
            number if number < limit / 8 => Self::Low,
            number if number < limit - reserve => Self::High,
            number if number < limit - reserve / 2 => Self::InReserve,
            _ => Self::Critical,
        }
    }

    pub fn now() -> Self {
        File::open("/dev/null").map_or(Self::Critical, Self::at)
    }
}

/// Fails if a new task would have to use the reserve.
pub fn check_room_for_task() -> io::Result<()> {
    if Pressure::now() < Pressure::InReserve { Ok(()) } else { Err(exhausted()) }
}

/// "Too many open files".
pub fn exhausted() -> io::Error {
    io::Error::from_raw_os_error(libc::EMFILE)
}

pub fn ran_out(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE))
}
