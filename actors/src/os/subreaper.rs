//! Adopting orphans, as only Linux can.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::process::ExitStatus;

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::{Pid, getpgid, getpgrp};

use super::family::{self, restore_default};
use crate::model::Usage;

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
            // Without `__WALL`, a child that was cloned with another exit signal would not count.
            match family::reap(-1, libc::__WALL, &mut self.usage) {
                Err(Errno::ECHILD) => return false,
                Ok(None) | Err(_) => return true,
                Ok(Some((pid, status))) => on_end(pid, status),
            }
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
