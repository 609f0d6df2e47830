//! The notices that each session has yet to acknowledge. The notice of a match has the status `running`.

use rusqlite::{Result, params};

use super::events::event;
use crate::model::{Event, Status, Timestamp};
use crate::store::sql::Db;

const SHOWN: u32 = 32;
/// Whether no hold is on a notice at the time `?2`. A hold that begins in the future is void: the clock was set back.
pub const NOTICE_IS_FREE: &str = "?2 NOT BETWEEN held_from AND held_until - 1";

/// A session's notices: the newest in full, and the older ones counted.
#[derive(Default)]
pub struct Waiting {
    /// Oldest first.
    pub shown: Vec<Event>,
    pub folded: Vec<(Status, u64)>,
}

impl Db {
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
        let sql = format!("SELECT 1 FROM inbox WHERE session = ?1 AND wake AND {NOTICE_IS_FREE} LIMIT 1");
        Ok(self.value::<bool>(&sql, params![session, now])?.is_some())
    }

    /// The `seq` of each notice for which [`Self::can_wake`] holds.
    pub fn waking(&self, session: &str, now: Timestamp) -> Result<Vec<u64>> {
        let sql = format!("SELECT event FROM inbox WHERE session = ?1 AND wake AND {NOTICE_IS_FREE} ORDER BY event");
        self.all(&sql, params![session, now], |row| row.get(0))
    }

    /// When the next held notice that may wake a reader becomes free.
    pub fn next_release(&self, session: &str) -> Result<Option<Timestamp>> {
        self.value("SELECT min(held_until) FROM inbox WHERE session = ? AND wake", [session])
    }

    /// Whether the session has any notice, free or not.
    pub fn has_notices(&self, session: &str) -> Result<bool> {
        Ok(self.value::<bool>("SELECT 1 FROM inbox WHERE session = ? LIMIT 1", [session])?.is_some())
    }
}
