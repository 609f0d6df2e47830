use std::fs;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::{eventually, eventually_some};

/// One process, held by a pidfd, so that a later holder of its pid is never mistaken for it.
#[derive(Debug)]
pub struct Process {
    pub pid: i32,
    /// `None` if it was gone already.
    handle: Option<OwnedFd>,
}

impl Process {
    /// The process that has `pid` now.
    pub fn open(pid: i32) -> Self {
        Self { pid, handle: pidfd_open(Pid::from_raw(pid).unwrap(), PidfdFlags::empty()).ok() }
    }

    /// False once it has exited, reaped or not.
    pub fn is_alive(&self) -> bool {
        self.handle.as_ref().is_some_and(|handle| {
            poll(&mut [PollFd::new(handle.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) != Ok(1)
        })
    }

    #[track_caller]
    pub fn wait_gone(&self) {
        eventually(&format!("process {} is gone", self.pid), || !self.is_alive());
    }

    /// Does nothing if it is gone.
    pub fn signal(&self, signal: Signal) {
        if let Some(handle) = &self.handle {
            let _ = pidfd_send_signal(handle, signal);
        }
    }

    /// A field of `/proc/PID/stat` past the program's name, numbered as in proc(5).
    pub fn stat(&self, field: usize) -> Option<String> {
        let line = fs::read_to_string(format!("/proc/{}/stat", self.pid)).ok()?;
        line.rsplit_once(") ")?.1.split(' ').nth(field - 3).map(str::to_owned)
    }
}

/// Processes that a task names to the test. Those still alive are killed when this is dropped.
///
/// ```ignore
/// home.start(&format!("sleep 600 & {}; wait", pids.publish("$!")));
/// assert!(pids.wait_for(1)[0].is_alive());
/// ```
pub struct Pids(PathBuf);

impl Pids {
    pub(super) fn at(path: PathBuf) -> Self {
        Self(path)
    }

    /// A shell command, free of quotes, that publishes the live process `pid`: `$$` or `$!`, say.
    pub fn publish(&self, pid: &str) -> String {
        format!("cut -d\\  -f1,22 /proc/{pid}/stat >>{}", self.0.display())
    }

    /// All that have been published so far, in order.
    pub fn published(&self) -> Vec<Process> {
        let open = |line: &str| {
            let (pid, start_time) = line.strip_suffix('\n')?.split_once(' ')?;
            let process = Process::open(pid.parse().ok()?);
            let is_same = process.stat(22).as_deref() == Some(start_time);
            Some(Process { pid: process.pid, handle: process.handle.filter(|_| is_same) })
        };
        fs::read_to_string(&self.0).unwrap_or_default().split_inclusive('\n').filter_map(open).collect()
    }

    /// Waits until at least `count` have been published.
    #[track_caller]
    pub fn wait_for(&self, count: usize) -> Vec<Process> {
        eventually_some(&format!("{count} pids are published"), || {
            Some(self.published()).filter(|all| all.len() >= count)
        })
    }

    /// The pids of those that are alive.
    pub fn alive(&self) -> Vec<i32> {
        self.published().iter().filter(|process| process.is_alive()).map(|process| process.pid).collect()
    }

    /// Asserts that some were published, and that all of them are gone at this moment.
    #[track_caller]
    pub fn assert_gone(&self) {
        assert!(!self.published().is_empty(), "no pid was published");
        assert_eq!(self.alive(), [0; 0], "these processes are left");
    }
}

impl Drop for Pids {
    fn drop(&mut self) {
        self.published().iter().for_each(|process| process.signal(Signal::KILL));
    }
}
