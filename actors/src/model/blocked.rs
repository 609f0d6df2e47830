//! What a task that cannot run yet is waiting for.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::TaskId;

/// What keeps a task from running now. It displays as a phrase, such as `a slot in session "ci", held by 1f0c…`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct BlockedBy {
    /// What it waits for.
    pub kind: BlockedKind,
    /// The session whose slots are taken, the lock, or the pool whose nodes are busy.
    pub name: Option<String>,
    /// The tasks in its way: the first 10 that hold a slot or the lock, or that it must run after.
    pub tasks: Vec<TaskId>,
}

/// The kinds of [`BlockedBy`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BlockedKind {
    /// Every slot of the supervisor is taken.
    Slot,
    /// Every slot of its session is taken.
    SessionSlot,
    /// Other tasks hold one of its locks, or are ahead of it in the queue for that lock.
    Lock,
    /// Tasks in its `after` have not finished.
    Task,
    /// The pause before its next attempt is not over.
    Backoff,
    /// No node of its pool has started it.
    Node,
    /// A kind that only a newer release knows.
    #[serde(other)]
    Unknown,
}

impl BlockedBy {
    /// How many tasks are named. Every task of a long queue repeats them.
    pub(crate) const MAX_TASKS: usize = 10;

    pub(crate) fn new<'a>(kind: BlockedKind, name: Option<&str>, tasks: impl IntoIterator<Item = &'a TaskId>) -> Self {
        Self { kind, name: name.map(str::to_owned), tasks: tasks.into_iter().take(Self::MAX_TASKS).cloned().collect() }
    }
}

impl fmt::Display for BlockedBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name.as_deref().unwrap_or_default();
        let tasks = self.tasks.iter().map(|id| &**id).collect::<Vec<_>>().join(", ");
        let holders = if tasks.is_empty() { String::new() } else { format!(", held by {tasks}") };
        match self.kind {
            BlockedKind::Slot => write!(f, "one of the supervisor's slots{holders}"),
            BlockedKind::SessionSlot => write!(f, "a slot of session {name:?}{holders}"),
            BlockedKind::Lock => write!(f, "the lock {name:?}, behind {tasks}"),
            BlockedKind::Task => write!(f, "{} {tasks}", if self.tasks.len() == 1 { "task" } else { "tasks" }),
            BlockedKind::Backoff => write!(f, "its next attempt"),
            BlockedKind::Node => write!(f, "a node of pool {name:?}"),
            BlockedKind::Unknown => write!(f, "something that only a newer Taskward knows of"),
        }
    }
}
