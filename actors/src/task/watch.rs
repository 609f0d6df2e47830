//! Running a task's watch, and storing its matches. One watch lasts through all the attempts.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use tokio::sync::oneshot;

use super::message::Message;
use super::state::{RunningWatch, TaskState};
use crate::job::{self, ask};
use crate::life;
use crate::matching::{Matches, Watch};
use crate::model::{Event, EventKind, Result, Task};

impl TaskState {
    pub fn start_watch(&mut self) {
        let Some(stored) = self.record().watch.clone().filter(|_| self.watch.is_none()) else { return };
        let (task, progress, myself) = (self.task(), self.feed().watcher(), self.myself.clone());
        let (task_ended, has_ended) = oneshot::channel();
        let context = self.context.clone();
        let job = job::spawn(async move {
            let redactor = context.redactor_for(&task).await;
            let store = |matches| ask(&myself, |reply| Message::Matched(matches, reply));
            let watch =
                async { Watch::resume(&task, stored, redactor, store).await.ok()?.run(progress, has_ended).await };
            // A watch that fails must not keep its task from ending.
            let untold = AssertUnwindSafe(watch).catch_unwind().await.ok().flatten();
            if untold.is_none() {
                tracing::error!("the watch of task {} has failed", task.id);
            }
            let _ = myself.send_message(Message::Life(life::Event::WatchEnded(untold)));
        });
        self.watch = Some(RunningWatch { task_ended: Some(task_ended), _job: job });
    }

    /// Returns the event at once if there is no watch to wait for.
    pub fn finish_watch(&mut self, ended: Task) -> Option<life::Event> {
        let task_ended = self.watch.as_mut().and_then(|watch| watch.task_ended.take());
        let is_searching = task_ended.is_some_and(|task_ended| task_ended.send(ended).is_ok());
        (!is_searching).then_some(life::Event::WatchEnded(None))
    }

    /// How far it has searched is stored with the event, so that a crash neither repeats nor loses a match.
    pub async fn store_matches(&mut self, Matches { lines, untold, positions }: Matches) -> Result<()> {
        let output = Some(lines.join("\n") + "\n");
        let event = Event { output, untold, ..Event::about(EventKind::TaskMatched, &self.task()) };
        let mut record = (*self.record()).clone();
        if let Some(watch) = &mut record.watch {
            (watch.positions, watch.told_at) = (positions, Some(event.time));
        }
        self.save_with_event(record, event).await
    }
}
