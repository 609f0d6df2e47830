//! Giving tasks their actors: from the queue, after a crash, and after a panic.

use ractor::{Actor, ActorId};

use super::Message;
use super::state::{Live, Registry};
use crate::attempt::{Begin, Report};
use crate::keeper::files::KeeperFiles;
use crate::launcher::kill_without_keeper;
use crate::metrics::{ActorKind, Recovered};
use crate::model::{Cause, CauseKind, Record, Status, TaskId, Timestamp};
use crate::task::{Assignment, TaskActor};

pub fn mark_running(record: &mut Record) {
    let now = Timestamp::now();
    record.task.status = Status::Running;
    record.task.started_at.get_or_insert(now);
    (record.task.attempt, record.task.restart_at) = (record.task.attempt + 1, None);
    record.task.deadline = Some(now.after(record.timeout()));
    record.boot_id = Some(crate::os::process::boot_id().to_owned());
}

impl Registry {
    pub async fn spawn_actor(&mut self, id: &TaskId, begin: Begin) {
        self.start_watch(id);
        let Some(live) = self.live.get(id) else { return };
        let task = id.clone();
        let reports = crate::job::Sender::to(&self.myself, move |report| Message::Task(task.clone(), report));
        let assignment = Assignment {
            context: self.context.clone(),
            record: live.record.clone(),
            begin,
            meter: self.meter(live),
            reports,
        };
        match Box::pin(TaskActor::spawn_linked(None, TaskActor, Box::new(assignment), self.myself.get_cell())).await {
            Ok((actor, _)) => drop(self.live.entry(id.clone()).and_modify(|live| live.actor = Some(actor))),
            Err(error) => {
                self.end_without_actor(id, Cause::new(CauseKind::InternalError, format!("no actor for it: {error}")))
                    .await
            }
        }
    }

    /// Starts queued tasks while slots are free. Each is recorded as running first, so none is ever started twice.
    pub async fn start_queued(&mut self) {
        while self.retry_timer.is_none() {
            let (limits, sessions) = (&self.context.limits, &self.sessions);
            let slots_of = |name: &str| sessions.get(name).map_or(limits.session_slots, |s| s.settings.slots(limits));
            let Some(id) = self.slots.next(limits.slots, slots_of) else { return };
            let (seq, mut record) = (self.live[&id].seq, self.live[&id].record.clone());
            mark_running(&mut record);
            let Ok(record) =
                self.context.store.briefly().write(move |db| db.mark_running(seq, &record).map(|()| record)).await
            else {
                return self.retry_later();
            };
            if let Some(mut live) = self.leave(&id) {
                live.record = record;
                self.enter(live);
            }
            self.context.metrics.started.increment(1);
            self.spawn_actor(&id, Begin::Launch(None)).await;
        }
    }

    /// Takes up what an earlier registry left unfinished.
    pub async fn recover(&mut self) {
        if let Err(error) =
            KeeperFiles::remove_stale(&self.context.folder, |id| self.live.contains_key(&TaskId::stored(id.into())))
        {
            tracing::warn!("cannot remove the files of finished keepers: {error}");
        }
        for id in self.ids(|_| true) {
            let Some(live) = self.live.get(&id) else { continue };
            if live.is_away() {
                self.recover_pooled(&id).await;
                continue;
            }
            if !live.is_queued() {
                self.recover_attempt(&id).await;
                continue;
            }
            let orphaned = (!live.record.outlives_supervisor()).then(|| Cause::orphaned(live.record.handed_back));
            let stop = live.stop.clone().or(orphaned);
            self.context.metrics.recovered.count(if stop.is_some() {
                Recovered::Cancelled
            } else {
                Recovered::Requeued
            });
            if let Some(cause) = stop {
                self.end_without_actor(&id, cause).await;
            }
        }
        self.stop_forsaken_children().await;
        self.lapse_overdue_leases().await;
        self.resume_sessions().await;
        self.apply_retention().await;
    }

    /// A second actor stops what the first had started, and the slot is held until it has.
    pub async fn replace_actor(&mut self, failed: ActorId, error: &str) {
        let was_its_actor = |live: &&mut Live| live.actor.as_ref().is_some_and(|actor| actor.get_id() == failed);
        let Some(live) = self.live.values_mut().find(was_its_actor) else { return };
        let id = live.record.task.id.clone();
        tracing::error!("the actor of task {id} failed: {error}");
        live.actor = None;
        let cause = live
            .stop
            .clone()
            .unwrap_or_else(|| Cause::new(CauseKind::InternalError, format!("its actor failed: {error}")));
        match live.fault.replace(cause.clone()) {
            _ if live.unsettled.is_some() => {}
            None => {
                self.context.metrics.restarts.count(ActorKind::Task);
                self.spawn_actor(&id, Begin::Replace(cause)).await;
            }
            Some(_) => {
                kill_without_keeper(&self.context.folder, &live.record).await;
                self.end_without_actor(&id, cause).await;
            }
        }
    }

    pub async fn hear(&mut self, id: &TaskId, report: Report) {
        if !self.live.contains_key(id) {
            return;
        }
        match report {
            Report::Launched { pid, identity, hints } => self.note_launch(id, pid, identity, &hints).await,
            Report::NeedsRoom(reply) => self.find_room(id, reply).await,
            Report::Ended { outcome, can_restart } => {
                self.live.entry(id.clone()).and_modify(|live| live.is_last_attempt |= !can_restart);
                Box::pin(self.end_attempt(*outcome)).await;
            }
            Report::Detached => {
                self.live[id].actor.iter().for_each(|actor| actor.stop(None));
                self.leave_running(id);
            }
        }
    }
}
