//! Fanning events out, and taking out each task that has ended.

use std::sync::Arc;

use tokio::time::Instant;

use super::state::Registry;
use crate::feed::End;
use crate::janitor;
use crate::model::{Cause, CauseKind, Error, EventKind, Outcome, Record, Status, Task, TaskId};
use crate::store::Published;

impl Registry {
    pub fn on_event(&mut self, published: Published) {
        if matches!(published.event.kind, EventKind::TaskFinished | EventKind::TurnFinished) {
            self.tell_janitor(janitor::Message::Finished(Instant::now()));
        }
        if published.event.kind == EventKind::TaskFinished
            && let Some(outcome) = published.event.clone().into_outcome()
        {
            self.finish(outcome);
        }
        self.deliveries.publish(published);
    }

    fn finish(&mut self, mut outcome: Outcome) {
        let Task { id, session, .. } = outcome.task.clone();
        let Some(entry) = self.remove_entry(&id) else { return };
        // The event has only the masked command.
        let Task { command, masked_command, .. } = entry.feed.record().task.clone();
        outcome.task = Task { command, masked_command, ..outcome.task };
        self.count_finished(&outcome.task);
        let record = Record { task: outcome.task.clone(), ..(*entry.feed.record()).clone() };
        // Their skip was stored with this result.
        let skipped = self.scheduler.finish(&id, record.task.status == Status::Succeeded);
        if let Some(skip) = record.skip_cause() {
            self.send_stop(&skipped, skip);
            self.mark_skipped_later(skipped);
        }
        // A coordinator ends its children itself, unless it failed first.
        if record.coordinates() {
            self.stop(&self.children_of(&id), Cause::by_parent());
        }
        entry.feed.change(|progress| progress.end = Some(Arc::new(End::Final(outcome))));
        self.sessions.entry(session.clone()).and_modify(|session| session.has_history = true);
        self.continue_close(&session);
    }

    fn count_finished(&self, task: &Task) {
        let was_counted_by_its_node = task.node.is_some() && task.started_at.is_some() && task.status != Status::Lost;
        if !was_counted_by_its_node {
            self.context.metrics.finished.count(task.status);
            task.cause.inspect(|&cause| self.context.metrics.over_limit.count(cause));
            task.duration().inspect(|&duration| self.context.metrics.duration.record(duration));
        }
    }

    /// Each task of a chain is skipped once the one before it is. This makes a status wait for that, and not say `queued`.
    fn mark_skipped_later(&self, mut doomed: Vec<TaskId>) {
        while let Some(id) = doomed.pop() {
            for dependant in self.scheduler.dependants(&id) {
                let feed = &self.tasks[dependant].feed;
                if !feed.now().is_leaving_queue {
                    feed.change(|progress| progress.is_leaving_queue = true);
                    doomed.push(dependant.clone());
                }
            }
        }
    }

    /// Takes out a task that goes on without this supervisor.
    pub fn leave(&mut self, id: &TaskId) {
        let Some(task) = self.live(id).map(|live| live.task) else { return };
        self.scheduler.remove(id);
        if let Some(entry) = self.remove_entry(id) {
            entry.feed.change(|progress| progress.end = Some(Arc::new(End::Left(task))));
        }
    }

    /// Takes out a task whose start has been refused after all.
    pub fn refuse(&mut self, id: &TaskId, refusal: Error) {
        let Some(entry) = self.remove_entry(id) else { return };
        let skipped = self.scheduler.finish(id, false);
        self.stop(&skipped, Cause::new(CauseKind::Dependency, format!("task {id} was refused: {refusal}")));
        entry.feed.change(|progress| progress.end = Some(Arc::new(End::Refused(refusal))));

        let session = &entry.feed.record().task.session;
        if self.sessions.get(session).is_some_and(|session| !session.has_history) {
            self.forget_if_unused(session);
        }
        self.continue_close(session);
    }
}
