//! The notices that each session has yet to acknowledge. That of a watch's match has the status `running`.

use std::time::Duration;

use rusqlite::{Result, params};

use super::events::event;
use super::sql::Db;
use crate::model::{Event, Status, TaskId, Timestamp};

const SHOWN: u32 = 32;
/// A hold that seems not to have begun is from before the clock was set back, and must not last that much longer.
const IS_FREE: &str = "?2 NOT BETWEEN held_from AND held_until - 1";

pub struct Notice {
    pub wake: bool,
    /// No reader can claim it before this.
    pub held_until: Timestamp,
}

/// A session's notices: the newest in full, and the older ones counted.
#[derive(Default)]
pub struct Waiting {
    /// Oldest first.
    pub shown: Vec<Event>,
    pub folded: Vec<(Status, u64)>,
}

impl Db {
    pub(super) fn add_notice(&self, event: &Event, status: Status, notice: Notice) -> Result<()> {
        let sql = "INSERT INTO inbox (event, session, status, wake, held_from, held_until) VALUES (?, ?, ?, ?, ?, ?)";
        self.run(sql, params![event.seq, event.session, status, notice.wake, event.time, notice.held_until]).map(drop)
    }

    /// The notice of its end. Those of its watch stay, as a result does not show their lines.
    pub fn consume_notice(&self, id: &TaskId) -> Result<()> {
        let sql = "DELETE FROM inbox WHERE status != 'running'
            AND event IN (SELECT events.seq FROM events JOIN tasks ON tasks.seq = task WHERE id = ?)";
        self.run(sql, [id]).map(drop)
    }

    /// The notices of one claim, or with `None` all of them.
    pub fn notices(&self, session: &str, claim: Option<&str>) -> Result<Waiting> {
        let which = "inbox.session = ?1 AND (?2 IS NULL OR claim = ?2)";
        // Results come first, so that a busy watch cannot crowd them out.
        let chosen =
            format!("SELECT event FROM inbox WHERE {which} ORDER BY status = 'running', event DESC LIMIT {SHOWN}");
        let newest = format!("SELECT seq, event FROM events WHERE seq IN ({chosen}) ORDER BY seq");
        let shown = self.all(&newest, params![session, claim], event)?;
        let rest =
            format!("SELECT status, count(*) FROM inbox WHERE {which} AND event NOT IN ({chosen}) GROUP BY status");
        let folded = self.all(&rest, params![session, claim], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(Waiting { shown, folded })
    }

    /// Whether a notice that may wake a reader is free to be claimed.
    pub fn can_wake(&self, session: &str, now: Timestamp) -> Result<bool> {
        let sql = format!("SELECT 1 FROM inbox WHERE session = ?1 AND wake AND {IS_FREE} LIMIT 1");
        Ok(self.value::<bool>(&sql, params![session, now])?.is_some())
    }

    /// The `seq` of each notice for which [`Self::can_wake`] holds.
    pub fn waking(&self, session: &str, now: Timestamp) -> Result<Vec<u64>> {
        let sql = format!("SELECT event FROM inbox WHERE session = ?1 AND wake AND {IS_FREE} ORDER BY event");
        self.all(&sql, params![session, now], |row| row.get(0))
    }

    /// When the next held notice that may wake a reader becomes free.
    pub fn next_release(&self, session: &str) -> Result<Option<Timestamp>> {
        self.value("SELECT min(held_until) FROM inbox WHERE session = ? AND wake", [session])
    }

    /// Holds every free notice under `claim`.
    pub fn claim_notices(&self, session: &str, claim: &str, now: Timestamp, lease: Duration) -> Result<()> {
        let sql =
            format!("UPDATE inbox SET claim = ?3, held_from = ?2, held_until = ?4 WHERE session = ?1 AND {IS_FREE}");
        self.run(&sql, params![session, now, claim, now.after(lease)]).map(drop)
    }

    pub fn release_claim(&self, session: &str, claim: &str) -> Result<()> {
        self.run("UPDATE inbox SET claim = NULL, held_until = 0 WHERE session = ? AND claim = ?", [session, claim])
            .map(drop)
    }

    pub fn acknowledge(&self, session: &str, claim: &str) -> Result<u64> {
        self.run("DELETE FROM inbox WHERE session = ? AND claim = ?", [session, claim])
    }

    pub fn empty_inbox(&self, session: &str) -> Result<()> {
        self.run("DELETE FROM inbox WHERE session = ?", [session]).map(drop)
    }
}
