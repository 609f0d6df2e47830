//! Building the registry from the store: at start-up, after a crash, and after a failure of the registry itself.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use ractor::ActorRef;

use super::message::Message;
use super::state::{Gauges, Registry, Setup};
use super::supervision::spawn_janitor;
use crate::feed::Feed;
use crate::folder::Folder;
use crate::job::blocking;
use crate::keeper::files::KeeperFiles;
use crate::life::{Origin, stop_after_crash};
use crate::log::Ledger;
use crate::meter::Meter;
use crate::metrics::Recovered;
use crate::model::{Cause, Result, Status, TaskFolder, TaskId, Timestamp};
use crate::scheduler::{Scheduler, Stage, Ticket};
use crate::store::{Transaction, Unfinished};

impl Registry {
    pub async fn recover(myself: ActorRef<Message>, Setup { context, deliveries }: Setup) -> Result<Self> {
        let listener = myself.clone();
        context.store.on_event(move |published| drop(listener.send_message(Message::Published(Box::new(published)))));
        // As a write, so that it comes after any that a failed registry left in the queue.
        let stored = context.store.write(|db| Ok((db.sessions()?, db.admission()?, load_unfinished(db)?)));
        let (sessions, admission, unfinished) = stored.await?;
        // A failed registry may have taken some events with it.
        deliveries.look_for_missed_events();

        let ledger = Ledger::new(context.limits.total_bytes, &context.metrics.budget);
        for (name, settings, log_bytes) in &sessions {
            ledger.set_limit(name, settings.session_bytes(&context.limits));
            ledger.account(name).charge(*log_bytes);
        }
        let mut registry = Self {
            janitor: spawn_janitor(&myself, &context, &ledger).await?,
            myself,
            deliveries,
            tasks: HashMap::new(),
            scheduler: Scheduler::new(&context.limits),
            index: Default::default(),
            ledger,
            sessions: BTreeMap::new(),
            admission,
            admission_switches: 0,
            shutdown: None,
            slot_waits: Vec::new(),
            changes: Default::default(),
            gauges: Gauges::new(&context.metrics, context.limits.slots),
            context,
        };
        for (name, settings, _) in sessions {
            registry.apply_settings(&name, settings);
            registry.sessions.entry(name).and_modify(|session| session.has_history = true);
        }
        registry.recover_tasks(unfinished).await?;
        registry.finish_interrupted_stops();
        Ok(registry)
    }

    async fn recover_tasks(&mut self, unfinished: Vec<Unfinished>) -> Result<()> {
        let with_meter = |Unfinished { record, cause }| (self.meter(&Feed::new(record)), cause);
        let (tasks, folder): (Vec<_>, _) =
            (unfinished.into_iter().map(with_meter).collect(), self.context.folder.clone());
        let tasks = blocking(move || {
            let ids: HashSet<String> = tasks.iter().map(|(meter, _)| meter.feed.record().task.id.to_string()).collect();
            remove_stale_keeper_files(&folder, &ids);
            tasks.iter().for_each(|(meter, _)| measure_files(meter));
            tasks
        });
        for (Meter { feed, .. }, recorded) in tasks.await {
            self.recover_task(feed, recorded).await?;
        }
        Ok(())
    }

    async fn recover_task(&mut self, feed: Feed, recorded: Option<Cause>) -> Result<()> {
        let record = feed.record();
        let (task, stop) = (&record.task, stop_after_crash(&record, recorded.clone()));
        let is_skipped = stop.as_ref().is_some_and(|cause| cause.status == Status::Skipped);
        let has_begun =
            task.waiting_for.is_empty() && !is_skipped && (task.status == Status::Running || record.is_pooled());
        // An attempt that was running counts itself, once it knows what became of its process.
        if !has_begun || (task.restart_at.is_some() && !record.is_pooled()) {
            self.context.metrics.recovered.count(if stop.is_some() {
                Recovered::Cancelled
            } else {
                Recovered::Requeued
            });
        }
        feed.change(|progress| {
            progress.is_leaving_queue = !has_begun && stop.is_some();
            progress.stop = stop.clone().map(Arc::new);
        });
        let (stage, origin) = match stop {
            _ if has_begun => (Stage::Running, Origin::Recovered { recorded }),
            Some(cause) => (Stage::Withdrawn, Origin::Waiting(Some(cause))),
            None => (Ticket::of(&record).waiting_stage(), Origin::Waiting(None)),
        };
        self.add_task(feed, stage, origin, None).await
    }

    /// Does what the last supervisor would have done next, before any slot is granted.
    fn finish_interrupted_stops(&mut self) {
        let is_ending = |parent: &TaskId| self.tasks.get(parent).is_none_or(|parent| parent.feed.now().stop.is_some());
        let orphans = self.ids(|record| record.task.parent.as_ref().is_some_and(is_ending));
        self.stop(&orphans, Cause::by_parent());

        for name in self.sessions.keys().cloned().collect::<Vec<_>>() {
            // Only a lease that ran out with no supervisor goes by the wall clock. Later ones go by their timers.
            if let Some(expiry) = self.settings(&name).lease_expires_at.filter(|&expiry| expiry <= Timestamp::now()) {
                self.expire_lease(&name, expiry);
            }
            self.continue_close(&name);
        }
    }
}

/// A task that fails stores the skip of its dependants with its own result. So a task with no stop recorded still waits for
/// exactly those of its `after` that are unfinished, whatever has been removed since.
fn load_unfinished(db: &Transaction) -> rusqlite::Result<Vec<Unfinished>> {
    let mut unfinished = db.unfinished()?;
    let ids: HashSet<TaskId> = unfinished.iter().map(|Unfinished { record, .. }| record.task.id.clone()).collect();
    for Unfinished { record, .. } in &mut unfinished {
        record.task.waiting_for.retain(|awaited| ids.contains(awaited));
        db.add_dependencies(&record.task)?;
    }
    Ok(unfinished)
}

fn remove_stale_keeper_files(folder: &Folder, unfinished: &HashSet<String>) {
    if let Err(error) = KeeperFiles::remove_stale(folder, |id| unfinished.contains(id)) {
        tracing::warn!("cannot remove the files of finished keepers: {error}");
    }
}

/// Charges the session for what the task has on disk.
fn measure_files(meter: &Meter) {
    let task = &meter.feed.record().task;
    if task.pool.is_some() {
        return meter.feed.change(|progress| progress.grow_to(task));
    }
    if task.pid.is_none() {
        // The log is made just after the record, and the crash may have come between the two.
        let _ = crate::log::create(task);
    }
    meter.catch_up(task);
    if let Some(TaskFolder { path, .. }) = &task.folder {
        let _ = crate::folder::remove_file(&path.join(TaskFolder::UNFINISHED));
        let files = std::fs::read_dir(path).into_iter().flatten().flatten();
        let bytes = files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
        meter.account.charge(bytes);
        let folder = Some(TaskFolder { path: path.clone(), bytes });
        meter.feed.change(|progress| Arc::make_mut(&mut progress.record).task.folder = folder);
    }
}
