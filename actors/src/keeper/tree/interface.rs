//! What a keeper asks of its task's processes, however they are contained.

use std::os::fd::AsFd;
use std::time::Instant;

use crate::life::process::Event;
use crate::model::{ProcessId, Signal};

/// Readable when [`Self::reap`] has something to do.
pub trait ProcessTree: AsFd {
    fn is_empty(&self) -> bool;

    /// Learns which children have ended.
    fn reap(&mut self) -> Vec<Event>;

    /// Sends the stop signal once, however often the supervisor changes, and kills after the grace period.
    fn terminate(&mut self);

    fn kill(&mut self);

    /// Signals the command's group, or all that is left once the command is gone.
    fn signal(&mut self, signal: Signal);

    /// When [`Self::tick`] next has something to do.
    fn due(&self) -> Option<Instant>;

    fn tick(&mut self, now: Instant);

    /// Whether it waits for a list of the task's processes.
    fn needs_sweep(&self) -> bool;

    /// Does what has waited for that list. If no supervisor has `listed` them, it scans.
    fn sweep(&mut self, listed: Option<Vec<ProcessId>>) -> Vec<Event>;

    /// Reads the whole process table. If that fails, it finds none.
    fn scan(&mut self) -> Vec<ProcessId>;
}
