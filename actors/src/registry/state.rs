//! What the registry knows.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use ractor::ActorRef;
use tokio::sync::watch;

use super::message::{Message, Shutdown};
use super::task_index::TaskIndex;
use crate::context::Context;
use crate::delivery::FanOut;
use crate::feed::Feed;
use crate::janitor;
use crate::job::{Job, Reply};
use crate::log::Ledger;
use crate::metrics::{Level, Metrics};
use crate::model::{Record, SessionSettings, TaskId};
use crate::scheduler::Scheduler;
use crate::task::TaskRef;

pub struct Setup {
    pub context: Arc<Context>,
    pub deliveries: FanOut,
}

pub struct Registry {
    pub myself: ActorRef<Message>,
    pub context: Arc<Context>,
    pub deliveries: FanOut,
    pub janitor: ActorRef<janitor::Message>,
    /// Every task that is not final. The scheduler has the same ones.
    pub tasks: HashMap<TaskId, Entry>,
    pub scheduler: Scheduler,
    pub index: TaskIndex,
    pub ledger: Ledger,
    pub sessions: BTreeMap<String, SessionState>,
    pub admission: bool,
    /// Counts the switches of admission, so that an older one's write never undoes a newer one.
    pub admission_switches: u64,
    pub shutdown: Option<(Shutdown, Option<Reply<()>>)>,
    /// Callers that wait until a session has a free slot.
    pub slot_waits: Vec<(String, Reply<bool>)>,
    /// Wakes those who have taken an overview.
    pub changes: watch::Sender<()>,
    pub gauges: Gauges,
}

pub struct Entry {
    pub actor: TaskRef,
    pub feed: Feed,
    /// How many actors of this task have failed.
    pub failures: u32,
}

#[derive(Default)]
pub struct SessionState {
    pub settings: SessionSettings,
    pub lease_timer: Option<Job>,
    /// Whether the store may have final tasks of it.
    pub has_history: bool,
    pub close: Close,
}

/// The progress of a close, while the session's settings say `closing`.
#[derive(Default)]
pub struct Close {
    pub is_with_janitor: bool,
    pub callers: Vec<Reply<()>>,
    pub retry_timer: Option<Job>,
}

pub struct Gauges {
    pub running: Level,
    pub queued: Level,
    pub waiting: Level,
    pub waiting_for_locks: Level,
    _slots_limit: Level,
}

impl Gauges {
    pub fn new(metrics: &Metrics, slots: u32) -> Self {
        let [running, queued, waiting, waiting_for_locks, mut slots_limit] =
            [&metrics.running, &metrics.queued, &metrics.waiting, &metrics.waiting_for_locks, &metrics.slots_limit]
                .map(|gauge| Level::new(gauge.clone()));
        slots_limit.set(slots.into());
        Self { running, queued, waiting, waiting_for_locks, _slots_limit: slots_limit }
    }
}

impl Registry {
    pub fn record(&self, id: &TaskId) -> Option<Arc<Record>> {
        Some(self.tasks.get(id)?.feed.record())
    }

    /// The unfinished tasks that `pick` chooses, in their order of arrival.
    pub fn ids(&self, pick: impl Fn(&Record) -> bool) -> Vec<TaskId> {
        self.scheduler.in_order(|id| self.record(id).is_some_and(|record| pick(&record)))
    }

    /// Takes a task out of all but the scheduler.
    pub fn remove_entry(&mut self, id: &TaskId) -> Option<Entry> {
        self.tasks.remove(id).inspect(|entry| self.index.remove(&entry.feed.record()))
    }

    pub fn children_of(&self, parent: &TaskId) -> Vec<TaskId> {
        self.ids(|record| record.task.parent.as_ref() == Some(parent))
    }

    pub fn settings(&self, session: &str) -> SessionSettings {
        self.sessions.get(session).map(|session| session.settings.clone()).unwrap_or_default()
    }

    /// A janitor that has failed is replaced, and its callers get an error.
    pub fn tell_janitor(&self, message: janitor::Message) {
        let _ = self.janitor.send_message(message);
    }
}
