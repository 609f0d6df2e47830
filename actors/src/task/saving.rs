//! Storing a task's record and events. Callers see a change at the moment of its commit, and not before.

use std::sync::Arc;
use std::time::Duration;

use super::message::Message;
use super::state::TaskState;
use crate::job;
use crate::life::{self, Ending};
use crate::model::{Error, Event, EventKind, Outcome, ProcessIdentity, Record, Result, Status};
use crate::os::process::boot_id;
use crate::store::Transaction;

/// How long a notice is kept from inbox readers, for a wait that is about to consume it.
const HOLD_FOR_WAIT: Duration = Duration::from_secs(2);
const LAUNCH_EVENT_RETRY_PAUSE: Duration = Duration::from_secs(1);

impl TaskState {
    /// Changes the record.
    pub async fn save(&mut self, change: impl FnOnce(&mut Record)) -> Result<()> {
        let mut record = (*self.record()).clone();
        change(&mut record);
        self.commit(record, |_, _| Ok(())).await
    }

    /// Stores a new record together with an event about it.
    pub async fn save_with_event(&mut self, record: Record, event: Event) -> Result<()> {
        let launch_event = self.retries.launch_event.clone();
        let hold = if event.kind == EventKind::TaskNeedsInput { self.hold_for_wait() } else { Duration::ZERO };
        let add_events = move |db: &Transaction, record: &Record| {
            add_launch_event(db, record, launch_event)?;
            if event.kind == EventKind::TaskRestarting {
                db.clear_attempt_cause(&record.task.id)?;
                db.withdraw_notices(&record.task.id, EventKind::TaskNeedsInput)?;
            }
            db.add_task_event(record, event, hold)
        };
        self.commit(record, add_events).await?;
        self.retries.launch_event = None;
        Ok(())
    }

    /// Stores a new record, and in the same transaction whatever `also` writes.
    pub async fn commit(
        &mut self,
        record: Record,
        also: impl FnOnce(&Transaction, &Record) -> rusqlite::Result<()> + Send + 'static,
    ) -> Result<()> {
        let feed = self.feed().clone();
        let write =
            move |db: &Transaction| db.save_task(&record).and_then(|()| also(db, &record)).map(|()| Arc::new(record));
        let show = move |record: &Arc<Record>| {
            feed.change(|progress| {
                // The attempt that was ending is over.
                progress.stopping &= record.task.restart_at.is_none();
                (progress.record, progress.store_error) = (record.clone(), None);
            });
        };
        self.context.store.write_then(write, show).await.map(drop)
    }

    /// For a change that is true whether or not it can be stored. The next write takes it along.
    pub fn change_in_memory(&self, change: impl FnOnce(&mut Record)) {
        self.feed().change(|progress| change(Arc::make_mut(&mut progress.record)));
    }

    pub async fn store_attempt(&mut self) -> life::Event {
        let is_first = self.record().task.status == Status::Queued;
        if !is_first {
            crate::crash::point("backoff-over");
        }
        let saved = self.save(|record| record.begin_attempt(boot_id())).await;
        match (&saved, is_first) {
            (Ok(()), true) => self.count_start(),
            (Ok(()), false) => crate::crash::point("attempt-recorded"),
            (Err(_), _) => {}
        }
        self.outcome_of_write(saved.is_ok())
    }

    pub fn count_start(&self) {
        let (task, metrics) = (&self.record().task, &self.context.metrics);
        metrics.started.increment(1);
        if let Some(started_at) = task.started_at.filter(|_| !task.locks.is_empty()) {
            metrics.lock_wait.record(started_at.since(task.created_at));
        }
    }

    /// Stores the pid of a command that has begun, and for the first one `task.started`. An adoption usually knows both.
    pub async fn store_launch(&mut self, pid: Option<u32>, identity: ProcessIdentity) {
        let known = self.record();
        if (pid, &identity) == (known.task.pid, &known.identity) && (pid.is_some() || known.started_without_pid) {
            return;
        }
        self.change_in_memory(|record| {
            record.task.containment = identity.containment();
            (record.task.pid, record.identity) = (pid, identity);
            record.started_without_pid |= pid.is_none();
        });
        crate::crash::point("launch-noted");
        if known.restarts.is_some_and(|restarts| restarts.has_run) {
            // The keeper's mark has the pid too.
            let _ = self.save(|_| {}).await;
        } else {
            self.retries
                .launch_event
                .get_or_insert(Box::new(Event::about(EventKind::TaskStarted, &self.meter.feed.now().task())));
            self.store_launch_event().await;
        }
    }

    pub async fn store_launch_event(&mut self) {
        let Some(event) = self.retries.launch_event.clone() else { return };
        match self.commit((*self.record()).clone(), |db, record| add_launch_event(db, record, Some(event))).await {
            Ok(()) => self.retries.launch_event = None,
            Err(_) => {
                let retry = job::timer(&self.myself, LAUNCH_EVENT_RETRY_PAUSE, Message::RetryLaunchEvent);
                self.retries.launch_timer = Some(retry);
            }
        }
    }

    pub async fn store_backoff(&mut self, outcome: Outcome) -> life::Event {
        let mut record = self.record().in_backoff_after(outcome.task.clone());
        record.task = self.feed().now().measure(record.task);
        let event = Event::of_outcome(EventKind::TaskRestarting, Outcome { task: record.task.clone(), ..outcome });
        crate::crash::point("attempt-ended");
        let saved = self.save_with_event(record, event).await;
        match &saved {
            Ok(()) => {
                crate::crash::point("backoff-recorded");
                self.context.metrics.task_restarts.increment(1);
            }
            Err(error) => self.show_store_error(error),
        }
        self.outcome_of_write(saved.is_ok())
    }

    /// The store announces the event to the registry, which then frees the slot and shows the result.
    pub async fn store_result(&mut self, mut ending: Ending) -> life::Event {
        crate::crash::point("finished");
        ending.outcome.task = self.feed().now().measure(ending.outcome.task);
        let (record, outcome) = self.record().finished(ending);
        let (event, launch_event) =
            (Event::of_outcome(EventKind::TaskFinished, outcome), self.retries.launch_event.clone());
        let hold = self.hold_for_wait();
        let feed = self.feed().clone();
        let stored = self.context.store.write_then(
            move |db| {
                add_launch_event(db, &record, launch_event)?;
                db.finish_task(&record, event, hold).map(|()| record.first_failure)
            },
            move |first_failure| {
                crate::crash::point("settled");
                // The registry needs it for the dependants, and the event does not carry it.
                if first_failure.is_some() {
                    feed.change(|progress| Arc::make_mut(&mut progress.record).first_failure.clone_from(first_failure));
                }
            },
        );
        let stored = stored.await.inspect_err(|error| self.show_store_error(error));
        self.outcome_of_write(stored.is_ok())
    }

    fn hold_for_wait(&self) -> Duration {
        if self.feed().has_readers() { HOLD_FOR_WAIT } else { Duration::ZERO }
    }

    fn show_store_error(&self, error: &Error) {
        let id = &self.record().task.id;
        let message = format!("task {id} has ended, but stays unfinished until its result can be stored: {error}");
        self.feed().change(|progress| progress.store_error = Some(error.code.with(message)));
    }

    fn outcome_of_write(&mut self, has_worked: bool) -> life::Event {
        self.retries.failures = if has_worked { 0 } else { self.retries.failures + 1 };
        if has_worked { life::Event::Stored } else { life::Event::StoreFailed }
    }
}

fn add_launch_event(db: &Transaction, record: &Record, event: Option<Box<Event>>) -> rusqlite::Result<()> {
    event.map_or(Ok(()), |event| db.add_task_event(record, *event, Duration::ZERO))
}
