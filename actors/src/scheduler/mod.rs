//! Who runs next. This is a pure data structure, with no actor, clock or store.
//!
//! A task first waits for the tasks in its `after`, then for its locks, and then for a slot. The queue for slots is first
//! in, first out within a session, and sessions take turns.

mod locks;
mod questions;
mod slots;
#[cfg(test)]
mod tests;
mod ticket;

use std::collections::{BTreeMap, HashMap};

pub use ticket::{Need, Stage, Ticket};

use self::locks::Locks;
use self::slots::Slots;
use crate::model::{Limits, TaskId};

/// Why a task cannot be accepted. Each has the limit that was reached.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    SessionSlotsFull(u32),
    SlotsFull(u32),
    QueueFull(u32),
    TooManyWithoutSlot(u32),
    TooManyPooled(u32),
}

struct Entry {
    ticket: Ticket,
    stage: Stage,
    /// Its place in the order of arrival.
    arrival: u64,
}

#[derive(Default, Clone, Copy)]
struct SessionCount {
    unfinished: u32,
    waiting_for_tasks: u32,
    waiting_for_locks: u32,
}

/// How many tasks hold a slot, and how many wait for what.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Load {
    pub running: u32,
    pub queued: u32,
    pub waiting_for_tasks: u32,
    pub waiting_for_locks: u32,
}

pub struct Scheduler {
    queue_limit: u32,
    entries: HashMap<TaskId, Entry>,
    arrivals: u64,
    slots: Slots,
    locks: Locks,
    /// Queued tasks that need no slot, by arrival. They start at once.
    ready: BTreeMap<u64, TaskId>,
    /// For each task, those that wait for it, by arrival.
    dependants: HashMap<TaskId, BTreeMap<u64, TaskId>>,
    sessions: HashMap<String, SessionCount>,
    waiting_for_tasks: u32,
    waiting_for_locks: u32,
    without_slot: u32,
    pooled: u32,
}

impl Scheduler {
    pub fn new(limits: &Limits) -> Self {
        Self {
            queue_limit: limits.queue,
            entries: HashMap::new(),
            arrivals: 0,
            slots: Slots::new(limits.slots, limits.session_slots),
            ready: BTreeMap::new(),
            dependants: HashMap::new(),
            sessions: HashMap::new(),
            locks: Locks::new(limits.locks.clone()),
            waiting_for_tasks: 0,
            waiting_for_locks: 0,
            without_slot: 0,
            pooled: 0,
        }
    }

    /// `None` returns the session to the default. Tasks that are running keep their slots.
    pub fn set_session_slots(&mut self, session: &str, slots: Option<u32>) {
        self.slots.set_limit(session, slots);
    }

    /// The stage at which a new task would begin, or why it cannot. This changes nothing.
    pub fn check(&self, ticket: &Ticket, may_queue: bool) -> Result<Stage, Refusal> {
        let (queue_limit, without_slot_limit) = (self.queue_limit, self.queue_limit.max(self.slots.total_limit()));
        let if_queue_has_room =
            |stage| match self.slots.queued() + self.waiting_for_tasks + self.waiting_for_locks < queue_limit {
                true => Ok(stage),
                false => Err(Refusal::QueueFull(queue_limit)),
            };
        match (ticket.need, ticket.waiting_for.is_empty()) {
            (Need::Node, _) if self.pooled >= queue_limit => Err(Refusal::TooManyPooled(queue_limit)),
            (Need::Nothing, _) if self.without_slot >= without_slot_limit => {
                Err(Refusal::TooManyWithoutSlot(without_slot_limit))
            }
            (Need::Node, false) => Ok(Stage::WaitingForTasks),
            (_, false) => if_queue_has_room(Stage::WaitingForTasks),
            _ if self.locks.first_unavailable(&ticket.locks, u64::MAX).is_some() => {
                if_queue_has_room(Stage::WaitingForLocks)
            }
            (Need::Node | Need::Nothing, true) => Ok(Stage::Running),
            (Need::Slot, true) if self.has_free_slot(&ticket.session) => Ok(Stage::Running),
            (Need::Slot, true) if may_queue => if_queue_has_room(Stage::Queued),
            (Need::Slot, true) if self.slots.is_session_full(&ticket.session) => {
                Err(Refusal::SessionSlotsFull(self.slots.limit(&ticket.session)))
            }
            (Need::Slot, true) => Err(Refusal::SlotsFull(self.slots.total_limit())),
        }
    }

    /// Adds a task, whatever the limits say: one that was running before a crash must be counted.
    pub fn add(&mut self, ticket: Ticket, stage: Stage) {
        self.arrivals += 1;
        self.pooled += u32::from(ticket.need == Need::Node);
        self.sessions.entry(ticket.session.clone()).or_default().unfinished += 1;
        self.enter(Entry { ticket, stage, arrival: self.arrivals });
    }

    /// Makes sure that a task which has not begun never does. One that is running keeps its slot.
    pub fn withdraw(&mut self, id: &TaskId) {
        if self.stage(id).is_some_and(|stage| stage != Stage::Running) {
            self.move_to(id, Stage::Withdrawn);
        }
    }

    /// Takes out a task that has ended. Returns the tasks that must now be skipped, which are withdrawn.
    pub fn finish(&mut self, id: &TaskId, has_succeeded: bool) -> Vec<TaskId> {
        self.remove(id);
        let dependants: Vec<TaskId> = self.dependants.remove(id).unwrap_or_default().into_values().collect();
        if !has_succeeded {
            dependants.iter().for_each(|dependant| self.withdraw(dependant));
            return dependants;
        }
        for dependant in &dependants {
            let Some(Entry { ticket, .. }) = self.entries.get_mut(dependant) else { continue };
            ticket.waiting_for.retain(|awaited| awaited != id);
            if ticket.waiting_for.is_empty() {
                let stage = ticket.waiting_stage();
                self.move_to(dependant, stage);
            }
        }
        Vec::new()
    }

    /// Takes out a task that has no result here. Its dependants go on waiting.
    pub fn remove(&mut self, id: &TaskId) {
        let Some(Entry { ticket, .. }) = self.leave(id) else { return };
        self.pooled -= u32::from(ticket.need == Need::Node);
        match self.sessions.get_mut(&ticket.session) {
            Some(SessionCount { unfinished: count @ 2.., .. }) => *count -= 1,
            _ => drop(self.sessions.remove(&ticket.session)),
        }
    }

    /// Marks the task whose turn it is as running, and returns it.
    pub fn start_next(&mut self) -> Option<TaskId> {
        self.grant_locks();
        let id = self.ready.values().next().cloned().or_else(|| self.slots.next_turn())?;
        self.move_to(&id, Stage::Running);
        Some(id)
    }

    /// A grant makes no other lock available, as a waiter counts against later ones just as a holder does.
    fn grant_locks(&mut self) {
        for id in self.locks.take_candidates() {
            let Entry { ticket, arrival, .. } = &self.entries[&id];
            if self.locks.first_unavailable(&ticket.locks, *arrival).is_none() {
                self.move_to(&id, Stage::Queued);
            }
        }
    }

    fn move_to(&mut self, id: &TaskId, stage: Stage) {
        if let Some(entry) = self.leave(id) {
            self.enter(Entry { stage, ..entry });
        }
    }

    /// Counts a task in at its stage. [`Self::leave`] is the exact reverse.
    fn enter(&mut self, entry: Entry) {
        let Entry { ticket: Ticket { id, session, need, waiting_for, locks }, stage, arrival } = &entry;
        stage.role_in_locks().inspect(|&role| self.locks.add(locks, role, *arrival, id));
        match (stage, need) {
            (Stage::WaitingForTasks, _) => {
                self.waiting_for_tasks += 1;
                self.sessions.entry(session.clone()).or_default().waiting_for_tasks += 1;
                for awaited in waiting_for {
                    self.dependants.entry(awaited.clone()).or_default().insert(*arrival, id.clone());
                }
            }
            (Stage::WaitingForLocks, _) => {
                self.waiting_for_locks += 1;
                self.sessions.entry(session.clone()).or_default().waiting_for_locks += 1;
            }
            (Stage::Queued, Need::Slot) => self.slots.enqueue(session, *arrival, id),
            (Stage::Queued, _) => drop(self.ready.insert(*arrival, id.clone())),
            (Stage::Running, Need::Slot) => self.slots.take(session, *arrival, id),
            (Stage::Running, Need::Nothing) => self.without_slot += 1,
            (Stage::Running, Need::Node) | (Stage::Withdrawn, _) => {}
        }
        self.entries.insert(id.clone(), entry);
    }

    fn leave(&mut self, id: &TaskId) -> Option<Entry> {
        let entry = self.entries.remove(id)?;
        let Entry { ticket: Ticket { session, need, waiting_for, locks, .. }, stage, arrival } = &entry;
        stage.role_in_locks().inspect(|&role| self.locks.remove(locks, role, *arrival));
        match (stage, need) {
            (Stage::WaitingForTasks, _) => {
                self.waiting_for_tasks -= 1;
                self.sessions.entry(session.clone()).and_modify(|count| count.waiting_for_tasks -= 1);
                for awaited in waiting_for {
                    self.dependants.entry(awaited.clone()).and_modify(|dependants| drop(dependants.remove(arrival)));
                }
            }
            (Stage::WaitingForLocks, _) => {
                self.waiting_for_locks -= 1;
                self.sessions.entry(session.clone()).and_modify(|count| count.waiting_for_locks -= 1);
            }
            (Stage::Queued, Need::Slot) => self.slots.dequeue(session, *arrival),
            (Stage::Queued, _) => drop(self.ready.remove(arrival)),
            (Stage::Running, Need::Slot) => self.slots.free(session, *arrival),
            (Stage::Running, Need::Nothing) => self.without_slot -= 1,
            (Stage::Running, Need::Node) | (Stage::Withdrawn, _) => {}
        }
        Some(entry)
    }
}
