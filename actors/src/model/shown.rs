//! How much of a running task's output has been reported already.

use serde::{Deserialize, Serialize};

use super::{Task, Timestamp};

/// A place in each of a task's logs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct LogOffsets {
    /// In bytes from the start of its log.
    pub offset: u64,
    /// The same for a separate stderr.
    pub stderr_offset: u64,
}

impl LogOffsets {
    /// The end of all that the task has logged.
    pub fn end_of(task: &Task) -> Self {
        Self { offset: task.bytes, stderr_offset: task.stderr.as_ref().map_or(0, |log| log.bytes) }
    }

    pub(crate) fn total(self) -> u64 {
        self.offset + self.stderr_offset
    }

    /// Combines the two places in each log.
    pub(crate) fn merge(self, other: Self, pick: fn(u64, u64) -> u64) -> Self {
        Self { offset: pick(self.offset, other.offset), stderr_offset: pick(self.stderr_offset, other.stderr_offset) }
    }
}

/// Changes in the transaction of each `task.heartbeat` event, so that a crash repeats no output. A stored format.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct HeartbeatRecord {
    pub every_secs: u64,
    pub told_at: Option<Timestamp>,
    pub told_through: LogOffsets,
}
