//! Who holds a slot, and whose turn is next. Tasks are keyed by their order of arrival.

use std::collections::{BTreeMap, HashMap, VecDeque};

use crate::model::TaskId;

type ByArrival = BTreeMap<u64, TaskId>;

static NO_TASKS: ByArrival = BTreeMap::new();

pub struct Slots {
    total_limit: u32,
    default_limit: u32,
    /// Of the sessions that have set their own.
    limits: HashMap<String, u32>,
    holders: ByArrival,
    queued: u32,
    /// Only the sessions that have a running or a queued task.
    sessions: HashMap<String, SessionSlots>,
    /// The sessions that have queued tasks, next first.
    turns: VecDeque<String>,
}

#[derive(Default)]
struct SessionSlots {
    holders: ByArrival,
    queue: ByArrival,
}

impl Slots {
    pub fn new(total_limit: u32, default_limit: u32) -> Self {
        let (limits, holders, queued, sessions, turns) = Default::default();
        Self { total_limit, default_limit, limits, holders, queued, sessions, turns }
    }

    pub fn set_limit(&mut self, session: &str, limit: Option<u32>) {
        match limit {
            Some(limit) => self.limits.insert(session.to_owned(), limit),
            None => self.limits.remove(session),
        };
    }

    pub fn limit(&self, session: &str) -> u32 {
        self.limits.get(session).copied().unwrap_or(self.default_limit).min(self.total_limit)
    }

    pub fn total_limit(&self) -> u32 {
        self.total_limit
    }

    pub fn running(&self) -> u32 {
        self.holders.len() as u32
    }

    pub fn queued(&self) -> u32 {
        self.queued
    }

    pub fn running_and_queued(&self, session: &str) -> (u32, u32) {
        self.sessions.get(session).map_or((0, 0), |slots| (slots.holders.len() as u32, slots.queue.len() as u32))
    }

    /// A session with a queue counts as full, so that a new task cannot overtake it.
    pub fn is_session_full(&self, session: &str) -> bool {
        let (running, queued) = self.running_and_queued(session);
        running >= self.limit(session) || queued > 0
    }

    pub fn holders(&self, session: Option<&str>) -> impl ExactSizeIterator<Item = &TaskId> + use<'_> {
        let of_session = |session| self.sessions.get(session).map_or(&NO_TASKS, |slots| &slots.holders);
        session.map_or(&self.holders, of_session).values()
    }

    pub fn take(&mut self, session: &str, arrival: u64, id: &TaskId) {
        self.holders.insert(arrival, id.clone());
        self.change(session, |slots| slots.holders.insert(arrival, id.clone()));
    }

    pub fn free(&mut self, session: &str, arrival: u64) {
        self.holders.remove(&arrival);
        self.change(session, |slots| slots.holders.remove(&arrival));
    }

    pub fn enqueue(&mut self, session: &str, arrival: u64, id: &TaskId) {
        self.queued += 1;
        self.change(session, |slots| slots.queue.insert(arrival, id.clone()));
    }

    pub fn dequeue(&mut self, session: &str, arrival: u64) {
        self.queued -= 1;
        self.change(session, |slots| slots.queue.remove(&arrival));
    }

    /// Keeps `turns` and `sessions` in step with a change to one session.
    fn change(&mut self, session: &str, change: impl FnOnce(&mut SessionSlots) -> Option<TaskId>) {
        let slots = self.sessions.entry(session.to_owned()).or_default();
        let had_queue = !slots.queue.is_empty();
        change(slots);
        match (had_queue, !slots.queue.is_empty()) {
            (false, true) => self.turns.push_back(session.to_owned()),
            (true, false) => self.turns.retain(|waiting| waiting != session),
            _ => {}
        }
        if slots.holders.is_empty() && slots.queue.is_empty() {
            self.sessions.remove(session);
        }
    }

    /// The queued task that should get a slot now. Its session goes to the back of the line.
    pub fn next_turn(&mut self) -> Option<TaskId> {
        if self.running() >= self.total_limit {
            return None;
        }
        let turn = self.turns.iter().position(|session| self.running_and_queued(session).0 < self.limit(session))?;
        let session = self.turns.remove(turn)?;
        let first = self.sessions.get(&session)?.queue.values().next().cloned();
        self.turns.push_back(session);
        first
    }
}
