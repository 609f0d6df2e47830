//! Every way to stop tasks, and the shutdown.
//!
//! A stop is recorded before any signal, so that the next supervisor finishes it. Its write is queued before the actors
//! are told, and each actor waits for a write of its own before it signals.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, StreamExt};

use super::message::{Live, Message, Scope, Shutdown, Stopping};
use super::state::Registry;
use crate::feed::Watcher;
use crate::job::{Reply, answer};
use crate::model::{Cause, CauseKind, Result, Status, TaskId, check_session_name};
use crate::store::{Pending, Transaction};
use crate::task::{self, TaskRef};

const STOPS_AT_ONCE: usize = 16;
/// A task that takes longer to end is using its grace period, and should not hold up the next.
const LONGEST_TURN: Duration = Duration::from_millis(30);

impl Registry {
    pub fn stop(&mut self, ids: &[TaskId], cause: Cause) {
        if !ids.is_empty() {
            drop(self.stop_and_write(ids, cause, |_| Ok(())));
        }
    }

    /// Records the stop in one transaction with whatever `also` writes.
    pub fn stop_and_write(
        &mut self,
        ids: &[TaskId],
        cause: Cause,
        also: impl FnOnce(&Transaction) -> rusqlite::Result<()> + Send + 'static,
    ) -> Pending<()> {
        let (stored_ids, stored_cause, has_tasks) = (ids.to_vec(), cause.clone(), !ids.is_empty());
        let recorded = self.context.store.write_then(
            move |db| db.record_cause(&stored_ids, &stored_cause).and_then(|()| also(db)),
            move |()| {
                if has_tasks {
                    crate::crash::point("stop-recorded");
                }
            },
        );
        self.send_stop(ids, cause);
        recorded
    }

    /// For a stop whose write is done or queued.
    pub fn send_stop(&mut self, ids: &[TaskId], cause: Cause) {
        let (shared, mut running) = (Arc::new(cause), Vec::new());
        for (id, entry) in ids.iter().filter_map(|id| Some((id, self.tasks.get(id)?))) {
            self.scheduler.withdraw(id);
            entry.feed.change(|progress| {
                progress.is_leaving_queue |= progress.record.task.status == Status::Queued;
                progress.stop.get_or_insert_with(|| shared.clone());
            });
            let record = entry.feed.record();
            if ids.len() > STOPS_AT_ONCE && record.task.pid.is_some() && !record.is_pooled() {
                running.push((entry.actor.clone(), entry.feed.watcher()));
            } else {
                entry.actor.send(task::Message::Stop((*shared).clone()));
            }
        }
        if !running.is_empty() {
            tokio::spawn(stop_in_turns(running, shared));
        }
    }

    pub fn stop_on_request(&mut self, scope: Scope, cause: Option<Cause>, reader: Option<&str>) -> Result<Stopping> {
        let (ids, usual_cause) = match scope {
            Scope::Task(id) => (Vec::from_iter(self.tasks.contains_key(&id).then_some(id)), Cause::on_request()),
            Scope::Session(name) => {
                check_session_name(&name)?;
                (self.ids(|record| record.task.session == name), Cause::new(CauseKind::Stop, "its session was stopped"))
            }
            Scope::Children(parent) => (self.children_of(&parent), Cause::by_parent()),
            Scope::All => (self.ids(|_| true), Cause::new(CauseKind::Stop, "all tasks were stopped")),
        };
        let (cause, mut tasks) = (cause.unwrap_or(usual_cause), self.all_live(&ids));
        let own = tasks.iter_mut().filter(|Live { task, .. }| {
            reader.is_some_and(|reader| task.session == reader || task.reused_by.iter().any(|it| it == reader))
        });
        own.for_each(|live| live.watcher.announce_reader());
        let recorded = if ids.is_empty() { Pending::done(()) } else { self.stop_and_write(&ids, cause, |_| Ok(())) };
        Ok(Stopping { tasks, recorded })
    }

    /// Off holds at once, even if the store refuses it. On holds only once it is stored.
    pub fn set_admission(&mut self, open: bool) -> Stopping {
        self.admission &= open;
        self.admission_switches += 1;
        let switch = self.admission_switches;
        let (ids, cause) = (self.ids(|_| !open), Cause::new(CauseKind::AdmissionOff, "admission was switched off"));
        let (myself, stored_ids, stored_cause) = (self.myself.clone(), ids.clone(), cause.clone());
        let recorded = self.context.store.write_then(
            move |db| db.record_cause(&stored_ids, &stored_cause).and_then(|()| db.set_admission(open)),
            move |()| drop(myself.send_message(Message::AdmissionStored { open, switch })),
        );
        let tasks = self.all_live(&ids);
        self.send_stop(&ids, cause);
        Stopping { tasks, recorded }
    }

    pub fn shut_down(&mut self, how: Shutdown, reply: Reply<()>) {
        self.shutdown = Some((how, Some(reply)));
        if how == Shutdown::CloseSessions {
            self.close_sessions(self.sessions.keys().cloned().collect());
        }
        // Their actors may not have acted on that yet, and their children must not be left running.
        let abandoned = self.scheduler.in_order(|id| self.tasks[id].feed.is_abandoned());
        self.stop(&abandoned, Cause::caller_gone());
        let may_survive = |id: &TaskId| how == Shutdown::KeepSurvivors && self.may_survive(id);
        let (survivors, rest): (Vec<_>, Vec<_>) = self.ids(|_| true).into_iter().partition(may_survive);
        self.stop(&rest, Cause::shutdown());
        for (ids, may_survive) in [(rest, false), (survivors, true)] {
            ids.iter().for_each(|id| self.tasks[id].actor.send(task::Message::Shutdown { may_survive }));
        }
    }

    /// Whether a task can go on under the next supervisor. A child cannot without its parent.
    fn may_survive(&self, id: &TaskId) -> bool {
        let Some(now) = self.tasks.get(id).map(|entry| entry.feed.now()) else { return true };
        // A task whose caller is still attached is handed back, unless it is being stopped.
        now.record.config.survive
            && (now.record.handed_back || now.stop.is_none())
            && now.record.task.parent.as_ref().is_none_or(|parent| self.may_survive(parent))
    }

    pub fn finish_shutdown_if_done(&mut self) {
        let Some((how, reply)) = self.shutdown.as_mut().filter(|_| self.tasks.is_empty()) else { return };
        // Any other shutdown leaves a close for the next supervisor to finish.
        let is_closing =
            *how == Shutdown::CloseSessions && self.sessions.values().any(|session| session.close.is_with_janitor);
        if let Some(reply) = reply.take_if(|_| !is_closing) {
            answer(reply, Ok(()));
        }
    }
}

/// Thousands of keepers and actors that all wake at once would leave no processor free to answer a caller.
async fn stop_in_turns(tasks: Vec<(TaskRef, Watcher)>, cause: Arc<Cause>) {
    let stop = |(actor, mut watcher): (TaskRef, Watcher)| {
        actor.send(task::Message::Stop((*cause).clone()));
        async move { drop(watcher.end_within(Some(LONGEST_TURN)).await) }
    };
    stream::iter(tasks).for_each_concurrent(STOPS_AT_ONCE, stop).await;
}
