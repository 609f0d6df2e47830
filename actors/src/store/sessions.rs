//! Sessions' settings, and the admission switch.

use rusqlite::{Result, params};

use super::sql::{Db, Json, json};
use crate::model::{SessionSettings, Timestamp};

impl Db {
    /// Each session with the size of its final tasks' logs.
    pub fn sessions(&self) -> Result<Vec<(String, SessionSettings, u64)>> {
        let sql = "SELECT name, settings, (SELECT coalesce(sum(log_bytes), 0) FROM tallies WHERE session = name) FROM sessions";
        self.all(sql, [], |row| Ok((row.get(0)?, json(row, 1)?, row.get(2)?)))
    }

    pub fn save_session(&self, name: &str, settings: &SessionSettings) -> Result<()> {
        self.run("INSERT OR REPLACE INTO sessions VALUES (?, ?)", params![name, Json(settings)]).map(drop)
    }

    pub fn delete_session(&self, name: &str) -> Result<()> {
        self.run("DELETE FROM sessions WHERE name = ?", [name]).map(drop)
    }

    pub fn has_tasks(&self, session: &str) -> Result<bool> {
        Ok(self.value::<bool>("SELECT 1 FROM tasks WHERE session = ? LIMIT 1", [session])?.is_some())
    }

    pub fn admission(&self) -> Result<bool> {
        Ok(self.value::<Timestamp>("SELECT since FROM admission_off", [])?.is_none())
    }

    pub fn set_admission(&self, open: bool) -> Result<()> {
        self.run("DELETE FROM admission_off", [])?;
        if !open {
            self.run("INSERT INTO admission_off VALUES (?)", [Timestamp::now()])?;
        }
        Ok(())
    }
}
