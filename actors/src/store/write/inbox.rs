//! What the inbox writes: claims on notices, and their removal.

use std::time::Duration;

use rusqlite::{Result, params};

use super::Transaction;
use crate::model::{TaskId, Timestamp};
use crate::store::read::NOTICE_IS_FREE;

impl Transaction<'_> {
    /// Holds every free notice under `claim`, and returns how many.
    pub fn claim_notices(&self, session: &str, claim: &str, now: Timestamp, lease: Duration) -> Result<u64> {
        let sql = format!(
            "UPDATE inbox SET claim = ?3, held_from = ?2, held_until = ?4 WHERE session = ?1 AND {NOTICE_IS_FREE}"
        );
        self.run(&sql, params![session, now, claim, now.after(lease)])
    }

    /// Like [`Self::claim_notices`], for the oldest free notice and those that are folded into one with it.
    pub fn claim_oldest_notice(&self, session: &str, claim: &str, now: Timestamp, lease: Duration) -> Result<u64> {
        let is_free = format!("session = ?1 AND {NOTICE_IS_FREE}");
        let sql = format!(
            "WITH oldest AS (SELECT seq, task, type FROM events WHERE seq = (SELECT min(event) FROM inbox WHERE {is_free}))
            UPDATE inbox SET claim = ?3, held_from = ?2, held_until = ?4 WHERE {is_free} AND event IN (
                SELECT seq FROM oldest UNION SELECT events.seq FROM oldest JOIN events USING (task, type))"
        );
        self.run(&sql, params![session, now, claim, now.after(lease)])
    }

    pub fn release_claim(&self, session: &str, claim: &str) -> Result<()> {
        let sql = "UPDATE inbox SET claim = NULL, held_until = 0 WHERE session = ? AND claim = ?";
        self.run(sql, [session, claim]).map(drop)
    }

    pub fn acknowledge(&self, session: &str, claim: &str) -> Result<u64> {
        self.run("DELETE FROM inbox WHERE session = ? AND claim = ?", [session, claim])
    }

    /// Removes the notice of the task's end that `session` has. Those of its watch stay, as a result does not show them.
    pub fn consume_notice(&self, id: &TaskId, session: &str) -> Result<()> {
        let sql = "DELETE FROM inbox WHERE status != 'running' AND +session = ?2
            AND event IN (SELECT events.seq FROM events JOIN tasks ON tasks.seq = task WHERE id = ?1)";
        self.run(sql, params![id, session]).map(drop)
    }

    pub fn empty_inbox(&self, session: &str) -> Result<()> {
        self.run("DELETE FROM inbox WHERE session = ?", [session]).map(drop)
    }
}
