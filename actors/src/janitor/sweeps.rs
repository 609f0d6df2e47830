//! The jobs that can touch any number of tasks: `clean`, closing a session, and retention.

use std::time::Duration;

use super::message::{JanitorReport, Message, Purpose, Sweep};
use super::state::{Janitor, Removal};
use crate::job::{Reply, answer};
use crate::model::{CleanFilter, Result, Timestamp};
use crate::store::Selection;

/// Each batch is one transaction, which other writes wait behind.
pub const BATCH: u32 = 128;

impl Janitor {
    pub fn begin_clean(&self, filter: CleanFilter, reply: Reply<u64>) {
        let cutoff = filter.older_than_secs.map(|secs| Timestamp::now().before(Duration::from_secs(secs)));
        self.begin_sweep(Selection::Matching(filter, cutoff), Purpose::Clean(reply));
    }

    pub fn begin_close(&self, session: String) {
        self.begin_sweep(Selection::LogsOfSession(session.clone()), Purpose::CloseSession(session));
    }

    pub fn begin_sweep(&self, selection: Selection, purpose: Purpose) {
        self.queue_batch(Box::new(Sweep { selection, purpose, last: None, removed: 0 }));
    }

    /// A shutdown refuses the message. The next supervisor finishes a close, and retention.
    fn queue_batch(&self, sweep: Box<Sweep>) {
        let _ = self.myself.send_message(Message::NextBatch(sweep));
    }

    pub async fn sweep_batch(&mut self, mut sweep: Box<Sweep>) {
        let result = match self.remove_next_batch(&mut sweep).await {
            Ok(true) => return self.queue_batch(sweep),
            result => result.map(drop),
        };
        if sweep.removed >= BATCH.into() {
            let _ = self.context.store.shrink().await;
        }
        match sweep.purpose {
            Purpose::Clean(reply) => answer(reply, result.map(|()| sweep.removed)),
            Purpose::CloseSession(session) => self.finish_close(session, result).await,
            Purpose::Retention(cutoff) => self.finish_retention(cutoff, result).await,
        }
    }

    /// Returns whether there may be more.
    async fn remove_next_batch(&mut self, sweep: &mut Sweep) -> Result<bool> {
        let (selection, last) = (sweep.selection.clone(), sweep.last);
        let tasks = self.context.store.scan(move |db| db.final_tasks(&selection, last, BATCH)).await?;
        let Some(last) = tasks.last() else { return Ok(false) };
        sweep.last = Some(last.key);
        let removal =
            if matches!(sweep.purpose, Purpose::CloseSession(_)) { Removal::Logs } else { Removal::Everything };
        sweep.removed += self.remove(tasks, removal).await?.count;
        Ok(true)
    }

    async fn finish_close(&self, session: String, mut result: Result<()>) {
        if result.is_ok() {
            let name = session.clone();
            result =
                self.context.store.write(move |db| db.delete_session(&name).and_then(|()| db.empty_inbox(&name))).await;
        }
        self.reports.send(JanitorReport::SessionClosed(session, result));
    }
}
