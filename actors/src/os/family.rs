//! Being a parent: forking, adopting orphans, and reaping.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::time::{TimeVal, TimeValLike};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::{Pid, fork, getpgid, getpgrp};

use crate::model::Usage;

/// Makes the process ignore these signals.
pub fn ignore(signals: &[Signal]) {
    for &ignored in signals {
        // SAFETY: no handler is installed, so no code of ours runs in signal context.
        let _ = unsafe { signal(ignored, SigHandler::SigIgn) };
    }
}

/// Gives these signals their default action again.
pub fn restore_default(signals: &[Signal]) {
    for &restored in signals {
        // SAFETY: no handler is installed, so no code of ours runs in signal context.
        let _ = unsafe { signal(restored, SigHandler::SigDfl) };
    }
}

/// Names the process in `ps` and `top`.
pub fn set_name(name: &std::ffi::CStr) {
    let _ = nix::sys::prctl::set_name(name);
}

/// Has the kernel resume this process, should it be paused when its parent dies.
pub fn resume_when_orphaned() {
    let _ = nix::sys::prctl::set_pdeathsig(Signal::SIGCONT);
}

/// Returns the heap's free pages to the system.
pub fn give_back_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it touches only memory that is free, under the allocator's own lock.
    unsafe {
        libc::malloc_trim(0)
    };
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
pub struct Reaper {
    endings: SignalFd,
    usage: Usage,
}

impl Reaper {
    pub fn new() -> io::Result<Self> {
        nix::sys::prctl::set_child_subreaper(true)?;
        restore_default(&[Signal::SIGCHLD]);
        let child_ended = SigSet::from(Signal::SIGCHLD);
        child_ended.thread_block()?;
        let endings = SignalFd::with_flags(&child_ended, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
        Ok(Self { endings, usage: Usage::default() })
    }

    /// Reaps every child that has ended. Returns whether any child is left.
    ///
    /// With `kill_groups`, each one's process group is killed first, while the zombie still keeps that id from reuse.
    pub fn reap(&mut self, kill_groups: bool, mut on_end: impl FnMut(i32, ExitStatus)) -> bool {
        let _ = self.endings.read_signal();
        loop {
            if kill_groups && let Some(group) = group_of_next_zombie().filter(|&group| group != getpgrp()) {
                super::process::signal_group(group.as_raw(), &[crate::model::Signal::KILL]);
            }
            // SAFETY: an `rusage` is all integers, for which zero is a value.
            let (mut status, mut used) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
            // Without `__WALL`, a child that was cloned with another exit signal would not count.
            // SAFETY: both pointers are to live values of the types that it writes.
            match Errno::result(unsafe {
                libc::wait4(-1, &raw mut status, libc::WNOHANG | libc::__WALL, &raw mut used)
            }) {
                Err(Errno::ECHILD) => return false,
                Ok(0) | Err(_) => return true,
                Ok(pid) => on_end(pid, ExitStatus::from_raw(status)),
            }
            let micros = (TimeVal::from(used.ru_utime) + TimeVal::from(used.ru_stime)).num_microseconds();
            self.usage.cpu_secs = ((self.usage.cpu_secs * 1e6).round() + micros as f64) / 1e6;
            self.usage.peak_memory_bytes = self.usage.peak_memory_bytes.max(used.ru_maxrss.unsigned_abs() * 1024);
        }
    }

    /// What the children that this reaper has reaped have used.
    pub fn usage(&self) -> Usage {
        self.usage
    }
}

fn group_of_next_zombie() -> Option<Pid> {
    let without_reaping = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT | WaitPidFlag::__WALL;
    getpgid(Some(waitid(Id::All, without_reaping).ok()?.pid()?)).ok()
}

impl AsFd for Reaper {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.endings.as_fd()
    }
}
