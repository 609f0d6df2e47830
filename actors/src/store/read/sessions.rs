//! Sessions' settings, and the admission switch.

use rusqlite::Result;

use crate::model::{SessionSettings, Timestamp};
use crate::store::sql::{Db, json};

impl Db {
    /// Each session with the size of its final tasks' logs.
    pub fn sessions(&self) -> Result<Vec<(String, SessionSettings, u64)>> {
        // A session that was closed has no row, but may have logs that could not be removed.
        let sql = "SELECT name, settings, (SELECT coalesce(sum(log_bytes), 0) FROM tallies WHERE session = name) FROM sessions
            UNION ALL SELECT session, '{}', sum(log_bytes) FROM tallies
            WHERE log_bytes > 0 AND session NOT IN (SELECT name FROM sessions) GROUP BY session";
        self.all(sql, [], |row| Ok((row.get(0)?, json(row, 1)?, row.get(2)?)))
    }

    pub fn admission(&self) -> Result<bool> {
        Ok(self.value::<Timestamp>("SELECT since FROM admission_off", [])?.is_none())
    }
}
