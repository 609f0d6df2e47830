use std::fmt;

use serde::{Deserialize, Serialize};

/// Where a task is in its life. All but `Queued` and `Running` are final, and never change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// Waiting for other tasks, or for a slot.
    Queued,
    /// Holding a slot. Some process of the task may be alive.
    Running,
    /// The command exited with code 0.
    Succeeded,
    /// The command exited with another code, died of a signal or could not start, or its log failed.
    Failed,
    /// Stopped at its deadline.
    TimedOut,
    /// Stopped on request, or because nobody was left who knew of it.
    Cancelled,
    /// Stopped at a byte limit.
    OutputLimit,
    /// Never started, as a task in its `after` did not succeed.
    Skipped,
    /// How the command ended cannot be known.
    Lost,
}

impl Status {
    pub(crate) const FINAL: [Self; 7] =
        [Self::Succeeded, Self::Failed, Self::TimedOut, Self::Cancelled, Self::OutputLimit, Self::Skipped, Self::Lost];

    /// Whether the task has ended.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
