//! Events, and each destination's cursor into them.

use rusqlite::{Result, Row, params};

use crate::model::{Event, EventKind, TaskId};
use crate::store::sql::{Db, json};

/// A stored event.
#[derive(Debug)]
pub struct Published {
    pub event: Event,
    /// False for an event that only subscriptions get.
    pub pushed: bool,
}

/// Reads a row that begins `seq, event`.
pub(super) fn event(row: &Row) -> Result<Event> {
    Ok(Event { seq: row.get(0)?, ..json(row, 1)? })
}

impl Db {
    pub fn completion(&self, id: &TaskId) -> Result<Option<Event>> {
        let sql = "SELECT event FROM events JOIN tasks ON tasks.seq = task WHERE id = ? AND type = ?";
        self.one(sql, params![id, EventKind::TaskFinished.to_string()], |row| json(row, 0))
    }

    pub fn latest_seq(&self) -> Result<u64> {
        Ok(self.value("SELECT seq FROM sqlite_sequence WHERE name = 'events'", [])?.unwrap_or(0))
    }

    /// The next few events after `after`, up to and with `through`.
    pub fn events_between(&self, after: u64, through: u64) -> Result<Vec<Published>> {
        let sql = "SELECT seq, event, pushed FROM events WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT 32";
        self.all(sql, [after, through], |row| Ok(Published { event: event(row)?, pushed: row.get(2)? }))
    }

    pub fn cursor(&self, destination: &str) -> Result<u64> {
        Ok(self.value("SELECT seq FROM cursors WHERE destination = ?", [destination])?.unwrap_or(0))
    }
}
