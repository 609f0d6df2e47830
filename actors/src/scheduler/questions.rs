//! What the scheduler can be asked. None of this changes anything.

use std::collections::BTreeMap;

use super::{Entry, Load, Need, Scheduler, SessionCount, Stage, Ticket};
use crate::model::{BlockedBy, BlockedKind, TaskId};

impl Scheduler {
    pub fn stage(&self, id: &TaskId) -> Option<Stage> {
        Some(self.entries.get(id)?.stage)
    }

    /// The tasks that `pick` chooses, in their order of arrival.
    pub fn in_order(&self, pick: impl Fn(&TaskId) -> bool) -> Vec<TaskId> {
        let mut picked: Vec<&Entry> = self.entries.values().filter(|entry| pick(&entry.ticket.id)).collect();
        picked.sort_unstable_by_key(|entry| entry.arrival);
        picked.into_iter().map(|entry| entry.ticket.id.clone()).collect()
    }

    pub fn has_tasks(&self, session: &str) -> bool {
        self.sessions.contains_key(session)
    }

    pub fn has_free_slot(&self, session: &str) -> bool {
        !self.slots.is_session_full(session) && self.slots.running() < self.slots.total_limit()
    }

    /// The tasks that hold a slot, in the session or in all, oldest first.
    pub fn slot_holders(&self, session: Option<&str>) -> impl ExactSizeIterator<Item = &TaskId> {
        self.slots.holders(session)
    }

    pub fn waiting_for(&self, id: &TaskId) -> &[TaskId] {
        self.entries.get(id).map_or(&[], |entry| &entry.ticket.waiting_for)
    }

    pub fn dependants(&self, id: &TaskId) -> impl Iterator<Item = &TaskId> {
        self.dependants.get(id).into_iter().flat_map(BTreeMap::values)
    }

    pub fn blocked_by(&self, id: &TaskId) -> Option<BlockedBy> {
        let Entry { ticket: Ticket { session, need, waiting_for, locks, .. }, stage, arrival } =
            self.entries.get(id)?;
        match (stage, need) {
            (Stage::WaitingForLocks, _) => {
                let name = self.locks.first_unavailable(locks, *arrival)?;
                Some(BlockedBy::new(BlockedKind::Lock, Some(name), self.locks.in_the_way(name, *arrival)))
            }
            (Stage::WaitingForTasks, _) => Some(BlockedBy::new(BlockedKind::Task, None, waiting_for)),
            (Stage::Queued, Need::Slot) if self.load_of(session).running >= self.slots.limit(session) => {
                Some(BlockedBy::new(BlockedKind::SessionSlot, Some(session), self.slots.holders(Some(session))))
            }
            (Stage::Queued, Need::Slot) => Some(BlockedBy::new(BlockedKind::Slot, None, self.slots.holders(None))),
            _ => None,
        }
    }

    pub fn load(&self) -> Load {
        let Self { waiting_for_tasks, waiting_for_locks, .. } = *self;
        Load { running: self.slots.running(), queued: self.slots.queued(), waiting_for_tasks, waiting_for_locks }
    }

    pub fn load_of(&self, session: &str) -> Load {
        let (running, queued) = self.slots.running_and_queued(session);
        let SessionCount { waiting_for_tasks, waiting_for_locks, .. } =
            self.sessions.get(session).copied().unwrap_or_default();
        Load { running, queued, waiting_for_tasks, waiting_for_locks }
    }
}
