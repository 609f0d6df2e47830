//! Storing that a command has started: its pid, and its `task.started` event.
//!
//! A keeper has written the same into its mark, so its launch can wait a moment for another commit to share. Before
//! anything else is stored of a live task, the launches that wait must be stored.

use std::sync::Arc;
use std::time::Duration;

use super::Message;
use super::state::Registry;
use crate::job::{self, Job};
use crate::model::{Event, EventKind, Record, TaskId, Trace};
use crate::store::{Db, Published};
use crate::task::Report;

const LONGEST_WAIT: Duration = Duration::from_millis(5);

struct Note {
    seq: u64,
    record: Record,
    /// Only a task's first launch has one.
    event: Option<Event>,
}

/// Launches that are not in the store yet, oldest first.
#[derive(Clone, Default)]
pub struct Launches(Vec<Arc<Note>>);

impl Launches {
    /// The record of the task `superseded` is left to the caller, who has a newer one.
    pub fn store(&self, db: &Db, superseded: Option<u64>) -> rusqlite::Result<Vec<Published>> {
        let mut published = Vec::new();
        for Note { seq, record, event } in self.0.iter().map(Arc::as_ref) {
            if superseded != Some(*seq) {
                db.update_task(*seq, record)?;
            }
            let pushed = record.terms.notify && record.handed_back;
            published.extend(event.clone().map(|event| db.add_event(Some(*seq), event, pushed)).transpose()?);
        }
        Ok(published)
    }
}

#[derive(Default)]
pub struct Unstored {
    pub launches: Launches,
    pub timer: Option<Job>,
}

impl Message {
    /// Their handlers store the launches themselves, where they need to.
    pub(super) fn lets_launches_wait(&self) -> bool {
        matches!(
            self,
            Self::Start { .. } | Self::Await(..) | Self::Task(_, Report::Launched { .. } | Report::Finished(_))
        )
    }
}

impl Registry {
    pub async fn note_launch(&mut self, id: &TaskId, pid: Option<u32>, trace: Trace, hints: &[String]) {
        let Some(live) = self.live.get_mut(id) else { return };
        let is_news = (pid, &trace) != (live.record.task.pid, &live.record.trace)
            || (pid.is_none() && !std::mem::replace(&mut live.record.started_without_pid, true));
        (live.record.task.pid, live.record.trace, live.launched) = (pid, trace, true);
        let task = live.snapshot();
        // The task is recorded already, so the caller need not wait for this write.
        live.answer_starts(&task, hints);
        crate::crash::point("launch-noted");
        if !is_news {
            return;
        }
        let is_first = live.record.restarts.is_none_or(|restarts| !restarts.has_run);
        let event = is_first.then(|| Event::about(EventKind::TaskStarted, &task));
        self.unstored.launches.0.push(Arc::new(Note { seq: live.seq, record: live.record.clone(), event }));
        if live.record.trace.keeper.is_some() {
            self.unstored.timer.get_or_insert_with(|| job::timer(&self.myself, LONGEST_WAIT, Message::LaunchesDue));
        } else {
            tokio::task::yield_now().await;
            self.store_launches().await;
        }
    }

    /// If the store refuses, a keeper still knows its command's pid.
    pub async fn store_launches(&mut self) {
        let launches = std::mem::take(&mut self.unstored.launches);
        if !launches.0.is_empty() {
            let stored = self.context.store.briefly().write(move |db| launches.store(db, None));
            stored.await.into_iter().flatten().for_each(&*self.publish);
        }
    }
}
