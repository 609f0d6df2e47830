//! What the scheduler knows of one task, and the stages that it goes through.

use super::locks::Role;
use crate::model::{Record, TaskId};

/// What a task needs in order to run, once the tasks before it have succeeded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Slot,
    /// A coordinator, or a child that runs in its caller's slot.
    Nothing,
    /// A node of a pool, which has its own slots.
    Node,
}

/// What the scheduler needs to know of a task.
#[derive(Debug, Clone)]
pub struct Ticket {
    pub id: TaskId,
    pub session: String,
    pub need: Need,
    /// The unfinished tasks that it must run after.
    pub waiting_for: Vec<TaskId>,
    pub locks: Vec<String>,
}

impl Ticket {
    pub fn of(record: &Record) -> Self {
        let need = match (record.is_pooled(), record.slotless) {
            (true, _) => Need::Node,
            (false, true) => Need::Nothing,
            (false, false) => Need::Slot,
        };
        let task = &record.task;
        // A pooled task takes its locks on its node.
        let locks = if record.is_pooled() { vec![] } else { task.locks.clone() };
        Self { id: task.id.clone(), session: task.session.clone(), need, waiting_for: task.waiting_for.clone(), locks }
    }

    /// Where a task waits that has not begun.
    pub fn waiting_stage(&self) -> Stage {
        match (self.waiting_for.is_empty(), self.locks.is_empty()) {
            (false, _) => Stage::WaitingForTasks,
            (true, false) => Stage::WaitingForLocks,
            (true, true) => Stage::Queued,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    WaitingForTasks,
    WaitingForLocks,
    /// From here on it holds its locks.
    Queued,
    Running,
    /// It was stopped before it ran, and holds nothing.
    Withdrawn,
}

impl Stage {
    pub(super) fn role_in_locks(self) -> Option<Role> {
        match self {
            Self::WaitingForLocks => Some(Role::Waiter),
            Self::Queued | Self::Running => Some(Role::Holder),
            Self::WaitingForTasks | Self::Withdrawn => None,
        }
    }
}
