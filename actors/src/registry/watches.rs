//! Running each task's watch, and storing its events. A result waits for the watch, so no match ever follows it.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use tokio::sync::oneshot;

use super::Message;
use super::state::Registry;
use crate::job::{self, Job, ask};
use crate::matching::{Matches, Watch};
use crate::model::{Error, Event, EventKind, Outcome, Result, Task, TaskId, Untold};
use crate::store::Notice;

pub struct Watching {
    ended: Option<oneshot::Sender<Task>>,
    /// The task's result, while the watch searches the last of its output.
    outcome: Option<Box<Outcome>>,
    _job: Job,
}

impl Registry {
    pub fn start_watch(&mut self, id: &TaskId) {
        let Some(live) = self.live.get_mut(id).filter(|live| live.watching.is_none()) else { return };
        let Some(record) = live.record.watch.clone() else { return };
        let (task, progress, registry) = (live.snapshot(), live.feed.watcher(0), self.myself.clone());
        let (ended, has_ended) = oneshot::channel();
        let job = job::spawn(async move {
            let tell = |matches| ask(&registry, |reply| Message::Matched(task.id.clone(), matches, reply));
            let watch = async { Watch::resume(&task, record, tell).await.ok()?.run(progress, has_ended).await };
            // A watch that fails must not keep its task from ending.
            let untold = AssertUnwindSafe(watch).catch_unwind().await.ok().flatten();
            if untold.is_none() {
                tracing::error!("the watch of task {} has failed", task.id);
            }
            let _ = registry.send_message(Message::WatchEnded(task.id, untold.unwrap_or_default()));
        });
        live.watching = Some(Watching { ended: Some(ended), outcome: None, _job: job });
    }

    pub async fn tell_matches(&mut self, id: &TaskId, Matches { lines, untold, positions }: Matches) -> Result<()> {
        let live = self.live.get(id).filter(|live| live.unsettled.is_none());
        let live = live.ok_or_else(|| Error::unknown_task(id))?;
        let output = Some(lines.join("\n") + "\n");
        let event = Event { output, untold, ..Event::about(EventKind::TaskMatched, &live.snapshot()) };
        let (seq, mut record) = (live.seq, live.record.clone());
        if let Some(watch) = &mut record.watch {
            (watch.positions, watch.told_at) = (positions, Some(event.time));
        }
        // A watch is a request to be told, whatever `notify` says of the task's end.
        let is_told = !self.settings(&event.session).closing;
        let notice = is_told.then_some(Notice { wake: record.config.wake, held_until: event.time });
        let stored = self.context.store.write(move |db| Ok((db.add_matches(seq, &record, event, notice)?, record)));
        let (published, record) = stored.await?;
        self.live.entry(id.clone()).and_modify(|live| live.record = record);
        (self.publish)(published);
        Ok(())
    }

    pub async fn settle_after_watch(&mut self, outcome: Outcome) {
        let Some(watching) = self.live.get_mut(&outcome.task.id).and_then(|live| live.watching.as_mut()) else {
            return self.settle(outcome).await;
        };
        if let Some(ended) = watching.ended.take() {
            let _ = ended.send(outcome.task.clone());
        }
        watching.outcome.get_or_insert(Box::new(outcome));
    }

    pub async fn end_watch(&mut self, id: &TaskId, untold: Untold) {
        if let Some(outcome) = self.live.get_mut(id).and_then(|live| live.watching.take()?.outcome) {
            self.settle(Outcome { untold, ..*outcome }).await;
        }
    }
}
