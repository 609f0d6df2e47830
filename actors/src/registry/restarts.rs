//! From the end of one attempt to the start of the next.
//!
//! Two writes frame a backoff. The first stores how the attempt ended, and only then is its keeper released. The second
//! counts the next attempt, once nothing is left of that keeper. From there on, a crash finds an ordinary launch.

use std::time::Duration;

use ractor::ActorRef;

use super::Message;
use super::state::{Live, Registry, Stage};
use super::supervise::mark_running;
use crate::attempt::Begin;
use crate::job;
use crate::launcher::dismiss_keeper;
use crate::metrics::Recovered;
use crate::model::{
    Attempt, Cause, Event, EventKind, Outcome, ProcessIdentity, Record, Restart, Status, Task, TaskId, Timestamp,
};

const PAUSE_AFTER_STORE_FAILURE: Duration = Duration::from_secs(2);

fn sum_attempts(earlier: &Task, ended: &mut Task) {
    ended.capture_complete &= earlier.capture_complete;
    ended.usage = earlier.usage.into_iter().chain(ended.usage).reduce(|sum, usage| sum.and(usage));
    ended.restart_at = None;
}

impl Live {
    /// Whether it is in a backoff, where it holds its slot and has no actor.
    pub fn is_backing_off(&self) -> bool {
        self.backoff.is_some()
    }

    /// Adds what earlier attempts have left to the task's result. A second call adds nothing more.
    pub fn take_in_earlier_attempts(&mut self, ended: &mut Task) {
        sum_attempts(&self.record.task, ended);
        self.record.task.usage = None;
    }

    /// The record for the backoff that follows the attempt that has `ended`.
    fn record_after(&self, mut ended: Task, restart: Restart) -> Record {
        (ended.timeout_secs, ended.deadline) = (self.record.task.timeout_secs, self.record.task.deadline);
        sum_attempts(&self.record.task, &mut ended);
        let (attempt, restarts) = (Attempt::of(&ended), self.record.restarts.unwrap_or_default().after(&ended));
        let task = Task {
            restart_at: Some(attempt.ended_at.after(restart.pause(restarts.streak))),
            previous_attempt: Some(attempt),
            pid: None,
            deadline: None,
            capture_complete: ended.capture_complete,
            usage: ended.usage,
            ..self.feed.now().measure(self.record.task.clone())
        };
        // Its pane stays readable until the next one is open.
        let identity = ProcessIdentity { pane: self.record.identity.pane.clone(), ..ProcessIdentity::default() };
        Record { task, identity, restarts: Some(restarts), ..self.record.clone() }
    }
}

impl Registry {
    /// Settles a task whose attempt has ended, or begins its backoff.
    pub async fn end_attempt(&mut self, mut outcome: Outcome) {
        let Some(live) = self.live.get(&outcome.task.id) else { return };
        let may_restart = !live.is_last_attempt && live.fault.is_none();
        let restart = live.record.task.restart.filter(|restart| may_restart && restart.follows(&outcome.task));
        match (restart, &live.stop) {
            (Some(restart), None) => return self.back_off(outcome, restart).await,
            // The attempt had ended by itself, but the task would have gone on, so the stop is what ends it.
            (Some(_), Some(stop)) if outcome.task.status != Status::Lost => {
                (outcome.task.status, outcome.task.reason) = (stop.status, Some(stop.reason.clone()));
            }
            _ => {}
        }
        self.settle_after_watch(outcome).await;
    }

    async fn back_off(&mut self, outcome: Outcome, restart: Restart) {
        self.store_launches().await;
        let id = outcome.task.id.clone();
        let Some(live) = self.live.get_mut(&id) else { return };
        let (seq, record) = (live.seq, live.record_after(outcome.task.clone(), restart));
        let (output, output_cut) = (Some(outcome.output.clone()), outcome.output_cut);
        let event = Event { output, output_cut, ..Event::about(EventKind::TaskRestarting, &record.task) };
        crate::crash::point("attempt-ended");
        let stored = self.context.store.write(move |db| Ok((db.back_off(seq, &record, event)?, record)));
        let is_closing = matches!(self.stage, Stage::Closing(_));
        let (published, record) = match stored.await {
            Ok(stored) => stored,
            Err(_) if is_closing => return self.leave_running(&id),
            Err(error) => return self.hold_unsettled(outcome, &error),
        };
        crate::crash::point("backoff-recorded");
        live.release();
        let actor = live.actor.take();
        (live.record, live.launched, self.store_failures) = (record, true, 0);
        live.feed.change(|progress| (progress.stopping, progress.unstored) = (false, None));
        live.answer_starts(&live.snapshot(), &[]);
        self.context.metrics.task_restarts.increment(1);
        (self.publish)(published);
        if is_closing { self.leave_running(&id) } else { self.await_backoff(&id, actor) }
    }

    fn await_backoff(&mut self, id: &TaskId, last_actor: Option<ActorRef<crate::task::Message>>) {
        let Some(live) = self.live.get_mut(id) else { return };
        let Record { task: Task { restart: Some(restart), restart_at: Some(at), .. }, restarts, .. } = live.record
        else {
            return;
        };
        // The second bound holds if the clock has been set back.
        let left = at.since(Timestamp::now()).min(restart.pause(restarts.unwrap_or_default().streak));
        let (pause, folder) = (tokio::time::sleep(left), self.context.folder.clone());
        let (registry, id) = (self.myself.clone(), id.clone());
        live.backoff = Some(job::spawn(async move {
            // It removes its keeper's files, whose names the next keeper will have.
            if let Some(actor) = last_actor {
                let _ = actor.wait(None).await;
            }
            dismiss_keeper(&folder, &id).await;
            pause.await;
            let _ = registry.send_message(Message::RestartDue(id));
        }));
    }

    pub async fn begin_attempt(&mut self, id: &TaskId) {
        // A stop may have overtaken the timer.
        if self.live.get_mut(id).and_then(|live| live.backoff.take()).is_none() {
            return;
        }
        crate::crash::point("backoff-over");
        if self.update(id, mark_running).await.is_ok() {
            crate::crash::point("attempt-recorded");
            self.spawn_actor(id, Begin::Launch(None)).await;
        } else if let Some(live) = self.live.get_mut(id) {
            live.backoff = Some(job::timer(&self.myself, PAUSE_AFTER_STORE_FAILURE, Message::RestartDue(id.clone())));
        }
    }

    /// Takes up a task that had a slot under an earlier registry: within an attempt, or between two.
    pub async fn recover_attempt(&mut self, id: &TaskId) {
        let Some(live) = self.live.get_mut(id) else { return };
        let (recorded, Record { task, handed_back, .. }) = (live.stop.clone(), &live.record);
        if task.restart.is_some() {
            // Any other cause, such as a timeout, is the attempt's and not the task's.
            live.stop.take_if(|cause| cause.status != Status::Cancelled);
        }
        // No keeper ends such a task for good, so only this keeps it from going on.
        if (task.restart.is_some() || live.record.coordinates()) && !live.record.outlives_supervisor() {
            live.stop.get_or_insert_with(|| Cause::orphaned(*handed_back));
        }
        if task.restart_at.is_none() {
            return self.spawn_actor(id, Begin::Recover(recorded)).await;
        }
        live.launched = true;
        if let Some(cause) = live.stop.clone() {
            self.context.metrics.recovered.count(Recovered::Cancelled);
            return self.spawn_actor(id, Begin::Forgo(cause)).await;
        }
        self.context.metrics.recovered.count(Recovered::Requeued);
        self.start_watch(id);
        self.await_backoff(id, None);
    }
}
