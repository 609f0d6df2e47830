//! Learning of a child's exit without reaping it. Its zombie keeps the ids of its group and its session from reuse.

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::sys::signal::{SigSet, Signal};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::family;
use crate::model::Usage;

/// Readable when something has happened to a child.
pub struct ChildSignals(UnixStream);

impl ChildSignals {
    pub fn new() -> io::Result<Self> {
        let (signals, handlers_end) = UnixStream::pair()?;
        signals.set_nonblocking(true)?;
        family::restore_default(&[Signal::SIGCHLD]);
        signal_hook::low_level::pipe::register(Signal::SIGCHLD as i32, handlers_end)?;
        SigSet::from(Signal::SIGCHLD).thread_unblock()?;
        Ok(Self(signals))
    }

    /// How the child has ended, if it has.
    pub fn exit_of(&self, child: i32) -> Option<ExitStatus> {
        let _ = (&self.0).read(&mut [0; 64]);
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = waitid(WaitId::Pid(Pid::from_raw(child)?), options).ok()??;
        status.exit_status().map(|code| (code & 0xff) << 8).or(status.terminating_signal()).map(ExitStatus::from_raw)
    }
}

/// Reaps a child that has ended. Returns what it used, with the descendants that were reaped before it.
pub fn reap(child: i32) -> Option<Usage> {
    let mut usage = Usage::default();
    family::reap(child, 0, &mut usage).ok()?.map(|_| usage)
}

impl AsFd for ChildSignals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
