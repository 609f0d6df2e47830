//! What the janitor writes: evictions and removals.

use rusqlite::{Result, params};

use super::Transaction;
use crate::model::{SessionSettings, TaskId, Timestamp};
use crate::store::sql::Json;

impl Transaction<'_> {
    pub fn mark_evicted(&self, id: &TaskId) -> Result<()> {
        self.run("UPDATE tasks SET log_bytes = 0, log_evicted = TRUE WHERE id = ?", [id]).map(drop)
    }

    /// Removes a task's record, request, events and notices.
    pub fn delete_task(&self, id: &TaskId) -> Result<()> {
        self.run("DELETE FROM tasks WHERE id = ?", [id]).map(drop)
    }

    pub fn delete_session(&self, name: &str) -> Result<()> {
        self.run("DELETE FROM sessions WHERE name = ?", [name]).map(drop)
    }

    /// A session with no tasks and no settings of its own is the same as none. Returns whether this is such a session.
    pub fn delete_session_if_unused(&self, name: &str) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM tasks WHERE session = ?1)
            OR EXISTS (SELECT 1 FROM sessions WHERE name = ?1 AND settings != ?2)";
        let is_unused = self.value(sql, params![name, Json(SessionSettings::default())])? == Some(false);
        if is_unused {
            self.delete_session(name)?;
        }
        Ok(is_unused)
    }

    /// Removes up to `limit` of the events that are about no task.
    pub fn delete_turns(&self, cutoff: Timestamp, limit: u32) -> Result<()> {
        let sql = "DELETE FROM events WHERE seq IN
            (SELECT seq FROM events INDEXED BY taskless_events_by_age WHERE task IS NULL AND time <= ? LIMIT ?)";
        self.run(sql, params![cutoff, limit]).map(drop)
    }
}
