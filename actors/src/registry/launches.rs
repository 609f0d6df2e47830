//! Storing that a command has started: its pid, and its `task.started` event.
//!
//! A keeper has written the same into its mark, so its launch can wait a moment for another commit to share. Before
//! anything else is stored of a live task, the launches that wait must be stored.

use std::time::Duration;

use super::Message;
use super::state::{Live, Registry};
use crate::attempt::Report;
use crate::job::{self, Job};
use crate::model::{Event, EventKind, ProcessIdentity, TaskId};
use crate::store::{Db, Published};

const LONGEST_WAIT: Duration = Duration::from_millis(5);

/// Launches that are not in the store yet, oldest first. Only a task's first has an event.
#[derive(Default)]
pub struct Unstored {
    pub launches: Vec<(TaskId, Option<Event>)>,
    pub timer: Option<Job>,
}

impl Message {
    /// Their handlers store the launches themselves, where they need to.
    pub(super) fn lets_launches_wait(&self) -> bool {
        matches!(
            self,
            Self::Start { .. } | Self::Await(..) | Self::Task(_, Report::Launched { .. } | Report::Ended { .. })
        )
    }
}

impl Registry {
    pub async fn note_launch(&mut self, id: &TaskId, pid: Option<u32>, identity: ProcessIdentity, hints: &[String]) {
        let Some(live) = self.live.get_mut(id) else { return };
        let is_news = (pid, &identity) != (live.record.task.pid, &live.record.identity)
            || (pid.is_none() && !std::mem::replace(&mut live.record.started_without_pid, true));
        (live.record.task.pid, live.record.identity, live.launched) = (pid, identity, true);
        let task = live.snapshot();
        // The task is recorded already, so the caller need not wait for this write.
        live.answer_starts(&task, hints);
        crate::crash::point("launch-noted");
        if !is_news {
            return;
        }
        let is_first = live.record.restarts.is_none_or(|restarts| !restarts.has_run);
        let event = is_first.then(|| Event::about(EventKind::TaskStarted, &task));
        self.unstored.launches.push((id.clone(), event));
        if live.record.identity.keeper.is_some() {
            self.unstored.timer.get_or_insert_with(|| job::timer(&self.myself, LONGEST_WAIT, Message::LaunchesDue));
        } else {
            tokio::task::yield_now().await;
            self.store_launches().await;
        }
    }

    /// The part of a transaction that stores them. The record of `settled` is left to the caller, who has a newer one.
    pub fn write_launches(
        &self,
        settled: Option<&TaskId>,
    ) -> impl FnOnce(&Db) -> rusqlite::Result<Vec<Published>> + use<> {
        let write_of = |(id, event): &(TaskId, Option<Event>)| {
            let Live { seq, record, .. } = self.live.get(id)?;
            let pushed = record.config.notify && record.handed_back;
            Some((*seq, (settled != Some(id)).then(|| record.clone()), event.clone(), pushed))
        };
        let writes: Vec<_> = self.unstored.launches.iter().filter_map(write_of).collect();
        move |db| {
            let mut published = Vec::new();
            for (seq, record, event, pushed) in writes {
                record.map(|record| db.update_task(seq, &record)).transpose()?;
                published.extend(event.map(|event| db.add_event(Some(seq), event, pushed)).transpose()?);
            }
            Ok(published)
        }
    }

    pub async fn store_launches(&mut self) {
        if self.unstored.launches.is_empty() {
            return;
        }
        match self.context.store.briefly().write(self.write_launches(None)).await {
            Ok(published) => {
                self.unstored.launches.clear();
                published.into_iter().for_each(&*self.publish);
            }
            Err(_) => self.retry_later(),
        }
    }
}
