//! Making a task final, once: its status, its event and its notice are one transaction.

use std::sync::Arc;
use std::time::Duration;

use super::Message;
use super::state::{Registry, Stage};
use crate::feed::End;
use crate::job;
use crate::life::process::Facts;
use crate::model::{Cause, Error, Event, Outcome, Record, Result, Status, Task, TaskId, text};
use crate::store::Notice;

/// How long a notice is kept from inbox readers, for a wait that is about to consume it.
const HOLD_FOR_WAIT: Duration = Duration::from_secs(2);
const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(4);

impl Registry {
    /// Ends a task that has no process to stop, or no actor left that could stop it.
    pub async fn end_without_actor(&mut self, id: &TaskId, cause: Cause) {
        let Some(live) = self.live.get_mut(id) else { return };
        live.record.first_failure.clone_from(&cause.first_failure);
        let mut task = Task { unreachable: false, ..live.snapshot() };
        Facts::unlaunched(cause).conclude(&mut task);
        let output_cut = Some(task.bytes).filter(|&bytes| bytes > 0);
        Box::pin(self.settle(Outcome::new(task, String::new(), output_cut))).await;
    }

    pub async fn settle(&mut self, mut outcome: Outcome) {
        let id = outcome.task.id.clone();
        let Some(live) = self.live.get_mut(&id) else { return };
        live.is_last_attempt = true;
        let (task, recorded) = (&mut outcome.task, &live.record.task);
        (task.timeout_secs, task.deadline) = (recorded.timeout_secs, recorded.deadline);
        task.waiting_for.clear();
        (task.progress, task.folder) = (recorded.progress.clone(), recorded.folder.clone());
        // Its keeper took the failed actor for a dead supervisor, and may have given that as the cause.
        if let Some(fault) = live.fault.as_ref().filter(|fault| fault.status != task.status) {
            (task.status, task.reason) = (fault.status, Some(text::abridged(&fault.reason, 500)));
        }

        crate::crash::point("finished");
        live.take_in_earlier_attempts(&mut outcome.task);
        let live = &self.live[&id];
        let (seq, event) = (live.seq, Event::finished(&outcome));
        let record = Record { task: outcome.task.clone(), ..live.record.clone() };
        let is_told = record.config.notify && record.handed_back && !self.settings(&record.task.session).closing;
        let hold = if live.feed.has_readers() { HOLD_FOR_WAIT } else { Duration::ZERO };
        let notice = is_told.then(|| Notice { wake: record.config.wake, held_until: event.time.after(hold) });
        let skip = self.dependencies.skip_after(&record);
        let write_launches = self.write_launches(Some(&id));
        let stored = self.context.store.briefly().write(move |db| {
            let mut published = write_launches(db)?;
            skip.map(|skip| db.record_cause(&skip.tasks, &skip.cause)).transpose()?;
            published.push(db.settle(seq, &record, event, notice)?);
            Ok(published)
        });
        match stored.await {
            Ok(published) => {
                crate::crash::point("settled");
                self.unstored.launches.clear();
                published.into_iter().for_each(&*self.publish);
                self.announce(outcome).await;
            }
            // A keeper holds on to the result until it is released, so the next supervisor will store it.
            Err(_) if matches!(self.stage, Stage::Closing(_)) => self.leave_running(&id),
            Err(error) => self.hold_unsettled(outcome, &error),
        }
    }

    async fn announce(&mut self, outcome: Outcome) {
        let Some(mut live) = self.leave(&outcome.task.id) else { return };
        let session = outcome.task.session.clone();
        self.store_failures = 0;
        self.pass_on(&live, &outcome.task);
        // A task that has run on a node is counted there.
        if outcome.task.node.is_none() || outcome.task.started_at.is_none() || outcome.task.status == Status::Lost {
            self.context.metrics.finished.count(outcome.task.status);
            outcome.task.duration().inspect(|&duration| self.context.metrics.duration.record(duration));
        }
        live.release();
        self.stop_orphans(&live);
        live.answer_starts(&outcome.task, &[]);
        live.feed.change(|progress| progress.end = Some(Arc::new(End::Final(outcome))));
        live.retries.into_iter().for_each(|retry| drop(self.myself.send_message(retry)));
        self.just_ended = (!self.settings(&session).closing).then_some(live.feed);
        self.await_retention();
        if self.finish_close(&session).await.is_err() {
            self.retry_later();
        }
    }

    /// The task stays unfinished, as nobody may learn a result that a crash could take back.
    pub fn hold_unsettled(&mut self, outcome: Outcome, error: &Error) {
        if let Some(live) = self.live.get_mut(&outcome.task.id) {
            if live.is_queued() {
                self.slots.dequeue(&live.record.task.session, live.seq);
            }
            live.answer_starts(&live.snapshot(), &[]);
            let message = format!(
                "task {} has ended, but stays unfinished until its result can be stored: {error}",
                outcome.task.id
            );
            live.feed.change(|progress| progress.unstored = Some(error.code.with(message)));
            live.unsettled = Some(Box::new(outcome));
        }
        self.retry_later();
    }

    /// Lets go of a task that goes on without this supervisor.
    pub fn leave_running(&mut self, id: &TaskId) {
        if let Some(mut live) = self.leave(id) {
            let task = live.snapshot();
            live.answer_starts(&task, &[]);
            live.feed.change(|progress| progress.end = Some(Arc::new(End::Left(task))));
        }
    }

    pub fn retry_later(&mut self) {
        if self.retry_timer.is_none() {
            self.store_failures += 1;
            let pause = job::backoff(self.store_failures, LONGEST_RETRY_PAUSE);
            self.retry_timer = Some(job::timer(&self.myself, pause, Message::Retry));
        }
    }

    pub async fn retry(&mut self) {
        self.retry_timer = None;
        for id in self.ids(|live| live.unsettled.is_some()) {
            if let Some(outcome) = self.live.get_mut(&id).and_then(|live| live.unsettled.take()) {
                let is_decided = self.live[&id].is_last_attempt;
                if is_decided { self.settle(*outcome).await } else { self.end_attempt(*outcome).await }
            }
        }
        self.resume_sessions().await;
    }

    pub async fn publish_taskless(&mut self, event: Event) -> Result<Event> {
        let published = self.context.store.write(move |db| db.add_event(None, event, true)).await?;
        let event = published.event.clone();
        (self.publish)(published);
        self.await_retention();
        Ok(event)
    }
}
