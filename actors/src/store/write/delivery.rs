//! What the delivery actors write: how far each destination has got through the events.

use rusqlite::{Result, params};

use super::Transaction;
use crate::store::sql::Json;

impl Transaction<'_> {
    /// Starts new destinations from now, and forgets those that are gone.
    pub fn keep_cursors(&self, destinations: &[String]) -> Result<()> {
        let forget = "DELETE FROM cursors WHERE destination NOT IN (SELECT value FROM json_each(?))";
        self.run(forget, [Json(destinations)])?;
        let now = self.latest_seq()?;
        let add = |name| self.run("INSERT OR IGNORE INTO cursors VALUES (?, ?)", params![name, now]).map(drop);
        destinations.iter().try_for_each(add)
    }

    pub fn move_cursor(&self, destination: &str, seq: u64) -> Result<()> {
        self.run("UPDATE cursors SET seq = ? WHERE destination = ?", params![seq, destination]).map(drop)
    }
}
