//! The latest final tasks, for a reader that knows most of them already.

use rusqlite::{Result, params};

use crate::model::Task;
use crate::store::Db;

impl Db {
    /// Names each by its `seq` and when it was settled, from an index alone. A removed task's `seq` can be used again.
    pub fn latest_settled(&self, limit: u32) -> Result<Vec<(u64, u64)>> {
        let sql = "SELECT seq, settled_at FROM tasks WHERE settled_at IS NOT NULL ORDER BY settled_at DESC LIMIT ?";
        self.all(sql, [limit], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// `None` if it has been removed.
    pub fn settled_task(&self, (seq, settled_at): (u64, u64)) -> Result<Option<Task>> {
        Ok(self.tasks("WHERE seq = ? AND settled_at = ?", params![seq, settled_at])?.pop())
    }
}
