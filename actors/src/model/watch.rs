//! What is stored and shown of a task's watch.

use serde::{Deserialize, Serialize};

use super::Timestamp;

/// What a task's `watch` has not shown since its last event. Each count is left out while it is 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Untold {
    /// Lines that matched a `watch` pattern, and that no `task.matched` event shows.
    #[serde(skip_serializing_if = "is_zero")]
    pub held_back: u64,
    /// Output that the `watch` may have missed, as it was dropped, or the task ended, before its turn came.
    #[serde(skip_serializing_if = "is_zero")]
    pub unsearched_bytes: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// Changes only in the transaction of a `task.matched` event, so that a crash neither repeats nor loses a match.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WatchRecord {
    pub patterns: Vec<String>,
    /// How far each log had been searched for the last event.
    pub positions: Vec<Position>,
    pub told_at: Option<Timestamp>,
}

/// A place in a log from which a search can go on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub offset: u64,
    pub part: LinePart,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinePart {
    #[default]
    Start,
    Middle,
    /// The rest of a line that has matched already.
    Matched,
}
