//! Being a parent: forking, adopting orphans, and reaping.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::libc;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::time::TimeValLike;
use nix::unistd::fork;
use rustix::process::WaitOptions;

use crate::model::Usage;

/// Makes the process deaf to these signals.
pub fn ignore(signals: &[Signal]) {
    for &ignored in signals {
        // SAFETY: no handler is installed, so no code of ours runs in signal context.
        let _ = unsafe { signal(ignored, SigHandler::SigIgn) };
    }
}

/// Gives these signals their default action again.
pub fn heed(signals: &[Signal]) {
    for &heeded in signals {
        // SAFETY: no handler is installed, so no code of ours runs in signal context.
        let _ = unsafe { signal(heeded, SigHandler::SigDfl) };
    }
}

/// Names the process in `ps` and `top`.
pub fn set_name(name: &std::ffi::CStr) {
    let _ = nix::sys::prctl::set_name(name);
}

/// Proof that the process had one thread when it was made, for a holder that starts none.
pub struct SingleThreaded(());

impl SingleThreaded {
    pub fn check() -> io::Result<Self> {
        match std::fs::read_dir("/proc/self/task")?.count() {
            1 => Ok(Self(())),
            _ => Err(io::Error::other("the program has started a thread already; call `use_keeper` first in `main`")),
        }
    }

    pub fn fork(&self) -> io::Result<Side> {
        // SAFETY: with one thread, no lock is held across the fork, so the child may run any code.
        Ok(if unsafe { fork() }?.is_child() { Side::Child } else { Side::Parent })
    }
}

pub enum Side {
    Parent,
    Child,
}

/// Makes this process the parent of all its orphaned descendants. Readable when a child has ended.
pub struct Reaper(SignalFd);

impl Reaper {
    pub fn new() -> io::Result<Self> {
        nix::sys::prctl::set_child_subreaper(true)?;
        heed(&[Signal::SIGCHLD]);
        let child_ended = SigSet::from(Signal::SIGCHLD);
        child_ended.thread_block()?;
        Ok(Self(SignalFd::with_flags(&child_ended, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?))
    }

    /// Reaps every child that has ended. Returns whether any child is left.
    pub fn reap(&self, mut on_end: impl FnMut(i32, ExitStatus)) -> bool {
        let _ = self.0.read_signal();
        // Without `__WALL`, a child that was cloned with another exit signal would not count.
        let options = WaitOptions::NOHANG | WaitOptions::from_bits_retain(libc::__WALL.cast_unsigned());
        loop {
            match rustix::process::wait(options) {
                Ok(Some((pid, status))) => on_end(pid.as_raw_pid(), ExitStatus::from_raw(status.as_raw())),
                Err(rustix::io::Errno::CHILD) => return false,
                Ok(None) | Err(_) => return true,
            }
        }
    }

    /// What the children reaped so far have used.
    pub fn usage(&self) -> Option<Usage> {
        let used = getrusage(UsageWho::RUSAGE_CHILDREN).ok()?;
        Some(Usage {
            cpu_secs: (used.user_time() + used.system_time()).num_microseconds() as f64 / 1e6,
            peak_memory_bytes: used.max_rss().unsigned_abs() * 1024,
        })
    }
}

impl AsFd for Reaper {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
