use std::fmt;

use serde::{Deserialize, Serialize};

/// How Taskward knows which processes are a task's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Containment {
    /// Linux makes the task's keeper the parent of every orphan, so no process can get away.
    Subreaper,
    /// They are found by their session, their parents and the task's id in their environment. A process that gives up
    /// all three gets away.
    Group,
}

impl fmt::Display for Containment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
