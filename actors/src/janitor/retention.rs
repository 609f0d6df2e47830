//! Removing tasks and turns once they are older than the retention period. The janitor sleeps until the next one is.

use std::time::Duration;

use tokio::time::Instant;

use super::message::{Message, Purpose};
use super::state::{Janitor, Retention};
use super::sweeps::BATCH;
use crate::job;
use crate::model::{Result, Timestamp};
use crate::store::Selection;

/// Tasks that expire within this of each other are removed together.
const SHORTEST_SLEEP: Duration = Duration::from_secs(1);
const PAUSE_AFTER_STORE_FAILURE: Duration = Duration::from_secs(60);

impl Janitor {
    pub fn schedule_retention(&mut self, finished_at: Instant) {
        let period = self.context.limits.retention;
        // The clock must see each setting of the wall clock under which a task has ended.
        self.clock.now(period);
        match &mut self.retention {
            Retention::Idle => self.sleep(period.max(SHORTEST_SLEEP).saturating_sub(finished_at.elapsed())),
            // The timer is for something older.
            Retention::Sleeping { .. } => {}
            Retention::Sweeping { has_missed_one } => *has_missed_one = true,
        }
    }

    pub fn begin_retention(&mut self) {
        let period = self.context.limits.retention;
        let cutoff = self.clock.now(period).before(period);
        self.retention = Retention::Sweeping { has_missed_one: false };
        self.begin_sweep(Selection::Expired(cutoff), Purpose::Retention(cutoff));
    }

    pub async fn finish_retention(&mut self, cutoff: Timestamp, swept: Result<()>) {
        let period = self.context.limits.retention;
        let has_missed_one = matches!(self.retention, Retention::Sweeping { has_missed_one: true });
        let next =
            self.context.store.write(move |db| db.delete_turns(cutoff, BATCH).and_then(|()| db.next_to_expire(cutoff)));
        match swept.and(next.await) {
            Err(_) => self.sleep(PAUSE_AFTER_STORE_FAILURE),
            // More turns have expired than one batch holds.
            Ok(Some(next)) if next <= cutoff => self.begin_retention(),
            Ok(Some(next)) => self.sleep(next.since(cutoff).min(period).max(SHORTEST_SLEEP)),
            Ok(None) if has_missed_one => self.sleep(period.max(SHORTEST_SLEEP)),
            Ok(None) => self.retention = Retention::Idle,
        }
    }

    fn sleep(&mut self, delay: Duration) {
        self.retention = Retention::Sleeping { _timer: job::timer(&self.myself, delay, Message::RetentionDue) };
    }
}
