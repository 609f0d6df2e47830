//! What the registry knows, and how it reads that from the store.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use ractor::ActorRef;
use tokio::sync::watch;

use super::Message;
use super::callers::PendingStart;
use super::dependencies::Dependencies;
use super::launches::Unstored;
use super::pooled::Pooling;
use super::slots::Slots;
use super::steady::SteadyClock;
use super::watches::Watching;
use crate::attempt;
use crate::context::Context;
use crate::feed::Feed;
use crate::job::{Job, Reply};
use crate::log::Ledger;
use crate::meter::Meter;
use crate::metrics::Level;
use crate::model::{Cause, Outcome, Record, Result, SessionSettings, Status, Task, TaskId};
use crate::store::{Published, Unfinished};

/// Fans a stored event out to the delivery actors.
pub type Publish = Arc<dyn Fn(Published) + Send + Sync>;

pub struct Setup {
    pub context: Arc<Context>,
    pub publish: Publish,
}

pub struct Registry {
    pub myself: ActorRef<Message>,
    pub context: Arc<Context>,
    pub publish: Publish,
    /// Every task that is not final.
    pub live: HashMap<TaskId, Live>,
    pub unstored: Unstored,
    /// The task that was settled last, until anything else changes. A brief one is over before its wait arrives.
    pub just_ended: Option<Feed>,
    pub slots: Slots,
    pub pooling: Pooling,
    pub dependencies: Dependencies,
    pub ledger: Ledger,
    pub sessions: BTreeMap<String, SessionState>,
    pub admission: bool,
    pub stage: Stage,
    pub retention_timer: Option<Job>,
    pub retention_clock: SteadyClock,
    /// Set while the store refuses writes.
    pub retry_timer: Option<Job>,
    pub store_failures: u32,
    /// Wakes the surveys.
    pub observers: watch::Sender<()>,
    running: Level,
    queued: Level,
    waiting: Level,
    _slots_limit: Level,
}

pub enum Stage {
    Open,
    /// Holds the reply to the shutdown, until no task is left.
    Closing(Option<Reply<()>>),
}

pub struct SessionState {
    pub settings: SessionSettings,
    pub _lease_timer: Option<Job>,
}

/// A task that is not final. It holds a slot exactly while its status is `Running`, unless it is `slotless`.
pub struct Live {
    pub seq: u64,
    pub record: Record,
    pub feed: Feed,
    pub actor: Option<ActorRef<crate::task::Message>>,
    /// The stop that was asked for.
    pub stop: Option<Cause>,
    /// Starts that are answered once the command runs.
    pub pending_starts: Vec<PendingStart>,
    /// Repeats of its start, which are made again once it is final.
    pub retries: Vec<Message>,
    pub launched: bool,
    pub attached_callers: u32,
    /// What it ends as, since an actor of its own has failed.
    pub fault: Option<Cause>,
    /// Its result, while the store refuses it.
    pub unsettled: Option<Box<Outcome>>,
    pub watching: Option<Watching>,
    /// The sending of a pooled task's request, or of its stop.
    pub errand: Option<Job>,
    /// The timer of its next attempt.
    pub backoff: Option<Job>,
    /// Whether it ends with this attempt, whatever its `restart` says.
    pub is_last_attempt: bool,
}

impl Live {
    pub fn new(seq: u64, record: Record, stop: Option<Cause>) -> Self {
        let (feed, actor, pending_starts, retries, launched, attached_callers, fault, unsettled) = Default::default();
        Self {
            seq,
            record,
            feed,
            actor,
            stop,
            pending_starts,
            retries,
            launched,
            attached_callers,
            fault,
            unsettled,
            watching: None,
            errand: None,
            backoff: None,
            is_last_attempt: false,
        }
    }

    pub fn snapshot(&self) -> Task {
        let progress = self.feed.now();
        let stopping = progress.stopping || self.stop.is_some();
        progress.measure(Task { stopping, unreachable: progress.unreachable, ..self.record.task.clone() })
    }

    pub fn is_queued(&self) -> bool {
        self.record.task.status == Status::Queued
    }

    /// An actor that has failed is replaced, and its successor ends the task, so a lost message does no harm.
    pub fn send(&self, message: attempt::Message) {
        if let Some(actor) = &self.actor {
            let _ = actor.send_message(crate::task::Message::Attempt(message));
        }
    }

    pub fn release(&self) {
        self.actor.iter().for_each(|actor| drop(actor.send_message(crate::task::Message::Release)));
    }
}

impl Registry {
    pub async fn load(myself: ActorRef<Message>, Setup { context, publish }: Setup) -> Result<Self> {
        let (sessions, admission, unfinished) =
            context.store.read(|db| Ok((db.sessions()?, db.admission()?, db.unfinished()?))).await?;
        let mut slots_limit = Level::new(context.metrics.slots_limit.clone());
        slots_limit.set(context.limits.slots.into());
        let mut registry = Self {
            myself,
            publish,
            live: HashMap::new(),
            unstored: Unstored::default(),
            just_ended: None,
            slots: Slots::default(),
            pooling: Pooling::default(),
            dependencies: Dependencies::default(),
            ledger: Ledger::new(context.limits.total_bytes, &context.metrics.budget),
            sessions: BTreeMap::new(),
            admission,
            stage: Stage::Open,
            retention_timer: None,
            retention_clock: SteadyClock::new(),
            retry_timer: None,
            store_failures: 0,
            observers: watch::Sender::default(),
            running: Level::new(context.metrics.running.clone()),
            queued: Level::new(context.metrics.queued.clone()),
            waiting: Level::new(context.metrics.waiting.clone()),
            _slots_limit: slots_limit,
            context,
        };
        for (name, settings, log_bytes) in sessions {
            registry.apply_settings(&name, settings);
            registry.ledger.account(&name).charge(log_bytes);
        }
        for Unfinished { seq, mut record, cause } in unfinished {
            registry.measure_folder(&mut record);
            record.task.waiting_for.retain(|awaited| registry.live.contains_key(awaited));
            if record.task.pool.is_some() {
                registry.enter(Live::new(seq, record, cause));
                continue;
            }
            if record.task.pid.is_none() {
                // The log is made just after the record, and the crash may have come between the two.
                let _ = crate::log::create(&record.task);
            }
            let live = Live::new(seq, record, cause);
            registry.meter(&live).catch_up(&live.record.task);
            registry.enter(live);
        }
        Ok(registry)
    }

    /// Gives a recorded task its slot, its place in the queue, or its place behind other tasks.
    pub fn enter(&mut self, mut live: Live) {
        // A repeat of its start has no launch here to wait for.
        live.launched |= live.is_pooled();
        let Task { id, session, .. } = &live.record.task;
        self.pooling.tasks += u32::from(live.is_pooled());
        if live.is_waiting() {
            self.dependencies.add(&live)
        } else if live.is_pooled() {
            live.show_whereabouts()
        } else if live.is_queued() {
            self.slots.enqueue(session, live.seq, id.clone(), live.record.slotless)
        } else if live.record.slotless {
            self.slots.without += 1;
        } else {
            self.slots.take(session)
        }
        self.live.insert(id.clone(), live);
    }

    /// The one way out of the registry, so a slot is freed once.
    pub fn leave(&mut self, id: &TaskId) -> Option<Live> {
        let live = self.live.remove(id)?;
        let session = &live.record.task.session;
        self.pooling.tasks -= u32::from(live.is_pooled());
        if live.is_waiting() {
            self.dependencies.count_out(session)
        } else if live.is_pooled() {
            // It has held no slot.
        } else if live.is_queued() {
            self.slots.dequeue(session, live.seq)
        } else if live.record.slotless {
            self.slots.without -= 1;
        } else {
            self.slots.free(session)
        }
        Some(live)
    }

    pub fn meter(&self, live: &Live) -> Meter {
        let account = self.ledger.account(&live.record.task.session);
        Meter { account, feed: live.feed.clone(), output_bytes: self.context.metrics.output_bytes.clone() }
    }

    /// The live tasks that `pick` chooses, in their order of arrival.
    pub fn ids(&self, pick: impl Fn(&Live) -> bool) -> Vec<TaskId> {
        let mut picked: Vec<&Live> = self.live.values().filter(|live| pick(live)).collect();
        picked.sort_unstable_by_key(|live| live.seq);
        picked.into_iter().map(|live| live.record.task.id.clone()).collect()
    }

    /// Does what the last message has made possible.
    pub async fn carry_on(&mut self) {
        self.skip_doomed().await;
        match &mut self.stage {
            Stage::Open => self.start_queued().await,
            Stage::Closing(reply) if self.live.is_empty() => drop(reply.take().map(|reply| reply.send(Ok(())))),
            Stage::Closing(_) => {}
        }
        self.answer_slot_waits();
        self.running.set(self.slots.running.into());
        self.queued.set(self.slots.queued.into());
        self.waiting.set(self.dependencies.waiting.into());
    }
}
