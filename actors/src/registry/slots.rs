//! Who holds a slot, and whose turn is next: first in, first out within a session, and sessions take turns.

use std::collections::{BTreeMap, HashMap, VecDeque};

use crate::model::TaskId;

#[derive(Default)]
pub struct Slots {
    pub running: u32,
    pub queued: u32,
    /// Running tasks that take no slot.
    pub without: u32,
    /// Tasks that take no slot and have done waiting for others. They start at once.
    unhindered: BTreeMap<u64, TaskId>,
    lanes: HashMap<String, Lane>,
    /// The sessions that have queued tasks, next first.
    turns: VecDeque<String>,
}

#[derive(Default)]
struct Lane {
    running: u32,
    /// By order of arrival.
    queue: BTreeMap<u64, TaskId>,
}

impl Slots {
    /// The session's running and queued tasks.
    pub fn of(&self, session: &str) -> (u32, u32) {
        self.lanes.get(session).map_or((0, 0), |lane| (lane.running, lane.queue.len() as u32))
    }

    fn change(&mut self, session: &str, change: impl FnOnce(&mut Lane)) {
        let (running, queued) = self.of(session);
        change(self.lanes.entry(session.to_owned()).or_default());
        let now = self.of(session);
        (self.running, self.queued) = (self.running - running + now.0, self.queued - queued + now.1);
        match (queued, now.1) {
            (0, 1..) => self.turns.push_back(session.to_owned()),
            (1.., 0) => self.turns.retain(|waiting| waiting != session),
            _ => {}
        }
        if now == (0, 0) {
            self.lanes.remove(session);
        }
    }

    pub fn take(&mut self, session: &str) {
        self.change(session, |lane| lane.running += 1);
    }

    pub fn free(&mut self, session: &str) {
        self.change(session, |lane| lane.running -= 1);
    }

    pub fn enqueue(&mut self, session: &str, seq: u64, id: TaskId, slotless: bool) {
        if slotless {
            return drop(self.unhindered.insert(seq, id));
        }
        self.change(session, |lane| drop(lane.queue.insert(seq, id)));
    }

    pub fn dequeue(&mut self, session: &str, seq: u64) {
        self.unhindered.remove(&seq);
        self.change(session, |lane| drop(lane.queue.remove(&seq)));
    }

    /// The task that should start next, whose session then goes to the back. It stays queued until it is dequeued.
    pub fn next(&mut self, total: u32, limit_of: impl Fn(&str) -> u32) -> Option<TaskId> {
        if let Some(id) = self.unhindered.values().next() {
            return Some(id.clone());
        }
        if self.running >= total {
            return None;
        }
        let turn = self.turns.iter().position(|session| self.of(session).0 < limit_of(session))?;
        let session = self.turns.remove(turn)?;
        let first = self.lanes.get(&session)?.queue.values().next().cloned();
        self.turns.push_back(session);
        first
    }
}
