//! Holding one process on Linux, with none of the code under test.

use std::fs;
use std::os::fd::{AsFd, OwnedFd};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

#[derive(Debug)]
pub struct Handle(OwnedFd);

impl Handle {
    pub fn open(pid: i32) -> Option<Self> {
        pidfd_open(Pid::from_raw(pid).unwrap(), PidfdFlags::empty()).ok().map(Self)
    }

    pub fn is_alive(&self) -> bool {
        poll(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) != Ok(1)
    }

    pub fn signal(&self, signal: Signal) {
        let _ = pidfd_send_signal(&self.0, signal);
    }
}

pub fn stat(pid: i32, field: usize) -> Option<String> {
    let line = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    line.rsplit_once(") ")?.1.split(' ').nth(field - 3).map(str::to_owned)
}

/// A shell command that prints the pid and a time.
pub fn print_with_time(pid: &str) -> String {
    format!("cut -d\\  -f1,22 /proc/{pid}/stat")
}

/// Whether the process that has `pid` now is the one that was printed with this time.
pub fn is_same(pid: i32, time: &str) -> bool {
    stat(pid, 22).as_deref() == Some(time)
}

pub fn sockets(pid: i32) -> usize {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    let targets = descriptors.filter_map(|descriptor| fs::read_link(descriptor.path()).ok());
    targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count()
}
