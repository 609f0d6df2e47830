//! Removing the logs and records of final tasks.
//!
//! A log goes before its row changes. A crash between the two leaves a row that is chosen again, never a stray file.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use super::message::{JanitorReport, Message};
use super::state::{Janitor, Removal};
use crate::folder::{Folder, remove_file};
use crate::job::{self, blocking};
use crate::launcher::tmux;
use crate::log::Full;
use crate::model::{Error, Result, Stream, TaskId};
use crate::store::{FinalTask, Selection};

const RETRY_PAUSE: Duration = Duration::from_secs(60);
/// How many logs one retry takes, so that a folder full of them does not occupy the janitor.
const RETRY_BATCH: usize = 128;

/// What came of removing a batch.
pub struct Removed {
    pub count: u64,
    /// Why the last of those that were passed over could not be removed.
    pub error: Option<Error>,
}

impl Janitor {
    /// Evicts the oldest logs until the session can write a byte, or says which budget stays full.
    pub async fn make_room(&mut self, session: &str) -> Result<(), Full> {
        let (mut last_of_session, mut last_of_all) = (None, None);
        while let Err(full) = self.ledger.room(session) {
            let session = matches!(full, Full::Session(_)).then(|| session.to_owned());
            let last = if session.is_some() { &mut last_of_session } else { &mut last_of_all };
            let after = *last;
            let selection = Selection::Evictable { session, by_default: self.context.limits.evict };
            let oldest = self.context.store.read(move |db| db.final_tasks(&selection, after, 1)).await;
            let oldest = oldest.unwrap_or_default().pop().ok_or(full)?;
            *last = Some(oldest.key);
            if !self.unremovable.contains_key(&oldest.id) {
                let evicted = self.remove(vec![oldest], Removal::Logs).await.map_err(|_| full)?;
                self.context.metrics.evicted.increment(evicted.count);
            }
        }
        Ok(())
    }

    pub async fn remove_task(&mut self, id: TaskId) -> Result<()> {
        let task = self.context.store.read(move |db| db.final_tasks(&Selection::One(id), None, 1)).await?;
        self.remove(task, Removal::Everything).await?.error.map_or(Ok(()), Err)
    }

    /// Fails only if the store does. A task whose log cannot be removed is passed over.
    pub async fn remove(&mut self, tasks: Vec<FinalTask>, removal: Removal) -> Result<Removed> {
        let folder = self.context.folder.clone();
        let remove_files = move || tasks.into_iter().map(|task| (remove_logs(&folder, &task.id), task)).collect();
        let results: Vec<(Result<()>, FinalTask)> = blocking(remove_files).await;

        let (mut removed, mut error) = (Vec::new(), None);
        for (result, task) in results {
            match result {
                Ok(()) => removed.push(task),
                Err(failure) => self.pass_over(task.id, removal, error.insert(failure)),
            }
        }
        let count = removed.len() as u64;
        if count > 0 {
            self.store_removal(&removed, removal).await?;
        }
        removed.iter().for_each(|task| _ = self.unremovable.remove(&task.id));
        self.unremovable_gauge.set(self.unremovable.len() as u64);
        self.close_panes(removed);
        Ok(Removed { count, error })
    }

    async fn store_removal(&self, tasks: &[FinalTask], removal: Removal) -> Result<()> {
        let (stored, refunded) = (tasks.to_vec(), tasks.to_vec());
        let (ledger, reports) = (self.ledger.clone(), self.reports.clone());
        let written = self.context.store.write_batch_then(
            move |db| {
                if removal == Removal::Logs {
                    return stored.iter().try_for_each(|task| db.mark_evicted(&task.id)).map(|()| vec![]);
                }
                stored.iter().try_for_each(|task| db.delete_task(&task.id))?;
                let mut unused = Vec::new();
                for session in stored.into_iter().map(|task| task.session).collect::<BTreeSet<_>>() {
                    unused.extend(db.delete_session_if_unused(&session)?.then_some(session));
                }
                Ok(unused)
            },
            move |unused: &Vec<String>| {
                refunded.iter().for_each(|task| ledger.account(&task.session).refund(task.log_bytes));
                reports.send(JanitorReport::SessionsUnused(unused.clone()));
            },
        );
        written.await.map(drop)
    }

    /// The pane of a tmux task shows its log, so it goes with it.
    fn close_panes(&self, tasks: Vec<FinalTask>) {
        let panes: Vec<_> = tasks.into_iter().filter_map(|task| Some((task.pane?, task.id))).collect();
        if !panes.is_empty() {
            self.context.cleanup_jobs.spawn(async move {
                for (pane, task) in panes {
                    tmux::close_pane(&pane, &task).await;
                }
            });
        }
    }

    fn pass_over(&mut self, id: TaskId, removal: Removal, error: &Error) {
        if !self.unremovable.contains_key(&id) {
            tracing::warn!("task {id} is passed over, and will be tried again: {error}");
        }
        self.unremovable.entry(id).and_modify(|earlier| *earlier = removal.max(*earlier)).or_insert(removal);
        self.retry_timer.get_or_insert_with(|| job::timer(&self.myself, RETRY_PAUSE, Message::RetryDue));
    }

    pub async fn retry_unremovable(&mut self) {
        let waiting = self.unremovable.iter().map(|(id, removal)| (id.clone(), *removal));
        for (id, removal) in fastrand::choose_multiple(waiting, RETRY_BATCH) {
            let selection = Selection::One(id);
            if let Ok(task) = self.context.store.read(move |db| db.final_tasks(&selection, None, 1)).await {
                let _ = self.remove(task, removal).await;
            }
        }
        let has_more = !self.unremovable.is_empty();
        self.retry_timer = has_more.then(|| job::timer(&self.myself, RETRY_PAUSE, Message::RetryDue));
    }
}

/// Removes a task's logs, and its folder if a coordinator ran it.
fn remove_logs(folder: &Folder, id: &TaskId) -> Result<()> {
    let describe = |path: &Path, error| Error::storage(format_args!("remove {}", path.display()), error);
    let logs = [Stream::Stderr, Stream::Stdout].map(|stream| folder.log_of(id, stream));
    for files in logs.iter().map(|log| crate::log::tail_file::folder_of(log)).chain([folder.files_of(id)]) {
        match fs::remove_dir_all(&files) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(describe(&files, error)),
            _ => {}
        }
    }
    logs.iter().try_for_each(|path| remove_file(path).map_err(|error| describe(path, error)))
}
