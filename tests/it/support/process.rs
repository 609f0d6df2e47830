use std::fs;
use std::path::PathBuf;

use rustix::process::Signal;

use super::handle::{self, Handle};
use super::{eventually, eventually_some};

/// One process. A later holder of its pid is never mistaken for it.
#[derive(Debug)]
pub struct Process {
    pub pid: i32,
    /// `None` if it was gone already.
    handle: Option<Handle>,
}

impl Process {
    /// The process that has `pid` now.
    pub fn open(pid: i32) -> Self {
        Self { pid, handle: Handle::open(pid) }
    }

    /// False once it has exited, reaped or not.
    pub fn is_alive(&self) -> bool {
        self.handle.as_ref().is_some_and(Handle::is_alive)
    }

    #[track_caller]
    pub fn wait_gone(&self) {
        eventually(&format!("process {} is gone", self.pid), || !self.is_alive());
    }

    /// Does nothing if it is gone.
    pub fn signal(&self, signal: Signal) {
        if let Some(handle) = &self.handle {
            handle.signal(signal);
        }
    }

    /// How many of its descriptors are sockets.
    pub fn sockets(&self) -> usize {
        handle::sockets(self.pid)
    }

    /// A field of `/proc/PID/stat` past the program's name, numbered as in proc(5).
    pub fn stat(&self, field: usize) -> Option<String> {
        handle::stat(self.pid, field)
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
        format!("{} >>{}", handle::print_with_time(pid), self.0.display())
    }

    /// All that have been published so far, in order.
    pub fn published(&self) -> Vec<Process> {
        let open = |line: &str| {
            let (pid, start_time) = line.strip_suffix('\n')?.split_once(' ')?;
            let process = Process::open(pid.parse().ok()?);
            let is_same = handle::is_same(process.pid, start_time);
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
