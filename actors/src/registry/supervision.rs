//! Spawning the task actors and the janitor, answering their reports, and replacing one that fails.

use std::sync::Arc;

use ractor::{Actor, ActorId, ActorRef};
use tokio::sync::oneshot;

use super::message::Message;
use super::state::{Entry, Registry};
use crate::context::Context;
use crate::feed::Feed;
use crate::janitor::{self, JanitorActor};
use crate::job::{Sender, answer};
use crate::life::Origin;
use crate::log::{Full, Ledger};
use crate::meter::Meter;
use crate::metrics::ActorKind;
use crate::model::{Cause, CauseKind, Error, Overflow, Result, Task, TaskId};
use crate::scheduler::{Stage, Ticket};
use crate::task::{self, Acceptance, TaskActor, TaskRef, TaskReport};

pub async fn spawn_janitor(
    registry: &ActorRef<Message>,
    context: &Arc<Context>,
    ledger: &Ledger,
) -> Result<ActorRef<janitor::Message>> {
    let reports = Sender::to(registry, Message::FromJanitor);
    let setup = janitor::Setup { context: context.clone(), ledger: ledger.clone(), reports };
    let spawned = JanitorActor::spawn_linked(None, JanitorActor, setup, registry.get_cell()).await;
    spawned.map(|(janitor, _)| janitor).map_err(|error| Error::storage("start the janitor", error))
}

impl Registry {
    pub async fn add_task(
        &mut self,
        feed: Feed,
        stage: Stage,
        origin: Origin,
        acceptance: Option<Acceptance>,
    ) -> Result<()> {
        let ticket = Ticket::of(&feed.record());
        let actor = self.spawn_task(&feed, origin, acceptance).await?;
        self.index.add(&feed.record());
        self.tasks.insert(ticket.id.clone(), Entry { actor, feed, failures: 0 });
        self.scheduler.add(ticket, stage);
        Ok(())
    }

    async fn spawn_task(&self, feed: &Feed, origin: Origin, acceptance: Option<Acceptance>) -> Result<TaskRef> {
        let id = feed.record().task.id.clone();
        let reporter = id.clone();
        let registry = Sender::to(&self.myself, move |report| Message::FromTask(reporter.clone(), report));
        let setup =
            task::Setup { context: self.context.clone(), registry, meter: self.meter(feed), origin, acceptance };
        let spawned = TaskActor::spawn_linked(None, TaskActor, Box::new(setup), self.myself.get_cell()).await;
        spawned.map(|(actor, _)| TaskRef { id, actor }).map_err(|error| Error::storage("start a task's actor", error))
    }

    pub fn meter(&self, feed: &Feed) -> Meter {
        let account = self.ledger.account(&feed.record().task.session);
        Meter { account, feed: feed.clone(), output_bytes: self.context.metrics.output_bytes.clone() }
    }

    pub fn on_task_report(&mut self, id: &TaskId, report: TaskReport) {
        let Some(record) = self.record(id) else { return };
        match report {
            TaskReport::Refused(refusal) => self.refuse(id, refusal),
            TaskReport::Left => self.leave(id),
            TaskReport::MakeRoom(reply) => {
                self.tell_janitor(janitor::Message::MakeRoom(record.task.session.clone(), reply))
            }
            TaskReport::ShedElsewhere(full, reply) => self.shed_elsewhere(&record.task, full, reply),
            TaskReport::TasksWithProcesses(reply) => answer(reply, Ok(self.with_processes())),
            TaskReport::Children(reply) => {
                answer(reply, Ok(self.children_of(id).iter().map(|child| self.tasks[child].actor.clone()).collect()));
            }
        }
    }

    /// Asks the largest of the tasks that keep only their tail, within the budget that is full, unless that is `writer`.
    fn shed_elsewhere(&self, writer: &Task, full: Full, reply: oneshot::Sender<()>) {
        let shares_budget = |entry: &&Entry| {
            let task = &entry.feed.record().task;
            let is_in_budget = matches!(full, Full::Total(_)) || task.session == writer.session;
            is_in_budget && task.pool.is_none() && task.overflow == Overflow::KeepTail
        };
        let largest =
            self.tasks.values().filter(shares_budget).max_by_key(|entry| entry.feed.now().task().bytes_on_disk());
        if let Some(largest) = largest.filter(|largest| largest.actor.id != writer.id) {
            largest.actor.send(task::Message::Shed(full, reply));
        }
    }

    /// A task's next actor stops what the failed one had started. The slot is held until it has.
    pub async fn replace_actor(&mut self, failed: ActorId, error: &str) -> Result<()> {
        if failed == self.janitor.get_id() {
            return self.replace_janitor(error).await;
        }
        let Some(entry) = self.tasks.values_mut().find(|entry| entry.actor.actor.get_id() == failed) else {
            return Ok(());
        };
        entry.failures += 1;
        let (id, feed, failures) = (entry.actor.id.clone(), entry.feed.clone(), entry.failures);
        tracing::error!("the actor of task {id} failed: {error}");
        let failure = Cause::new(CauseKind::InternalError, format!("its actor failed: {error}"));
        let cause = Arc::unwrap_or_clone(feed.note_stop(&Arc::new(failure)));

        self.scheduler.withdraw(&id);
        let origin = match failures {
            1 if self.scheduler.stage(&id) == Some(Stage::Running) && self.has_begun(&feed) => {
                Origin::ActorFailed(cause)
            }
            1 => Origin::Waiting(Some(cause)),
            2 => Origin::ActorFailedAgain(cause),
            // Its record stays unfinished, for the next supervisor.
            _ => {
                self.leave(&id);
                return Ok(());
            }
        };
        self.context.metrics.restarts.count(ActorKind::Task);
        let actor = self.spawn_task(&feed, origin, None).await?;
        if self.shutdown.is_some() {
            actor.send(task::Message::Shutdown { may_survive: false });
        }
        self.tasks.entry(id).and_modify(|entry| entry.actor = actor);
        Ok(())
    }

    /// Whether something of it may be running, here or on a node.
    fn has_begun(&self, feed: &Feed) -> bool {
        let record = feed.record();
        record.task.attempt > 0 || record.is_pooled()
    }

    async fn replace_janitor(&mut self, error: &str) -> Result<()> {
        tracing::error!("the janitor failed: {error}");
        self.context.metrics.restarts.count(ActorKind::Janitor);
        self.janitor = spawn_janitor(&self.myself, &self.context, &self.ledger).await?;
        let interrupted = self.sessions.iter().filter(|(_, session)| session.close.is_with_janitor);
        for name in interrupted.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.on_janitor_report(janitor::JanitorReport::SessionClosed(
                name,
                Err(Error::storage("close the session", error)),
            ));
        }
        Ok(())
    }
}
