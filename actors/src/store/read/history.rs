//! Final tasks in bulk: those that the janitor is to remove, and the latest for the web console.

use rusqlite::{Result, params};

use crate::model::{CleanFilter, Pane, Task, TaskId, Timestamp};
use crate::store::sql::{Db, Filter, Json};

/// Names a final task from an index alone. Its `seq` is not enough, as that of a removed task can be used again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FinalKey {
    seq: u64,
    settled_at: u64,
}

/// What the janitor needs to know of a final task.
#[derive(Clone)]
pub struct FinalTask {
    pub key: FinalKey,
    pub id: TaskId,
    pub session: String,
    pub log_bytes: u64,
    pub pane: Option<Pane>,
}

/// A set of final tasks.
#[derive(Clone)]
pub enum Selection {
    One(TaskId),
    /// Those that match, and ended by this time.
    Matching(CleanFilter, Option<Timestamp>),
    /// Those that ended by this time, oldest first.
    Expired(Timestamp),
    /// Those of this session that still have their logs.
    LogsOfSession(String),
    /// Those whose logs may be evicted, oldest first. `by_default` holds for a session that has not set `evict`.
    Evictable {
        session: Option<String>,
        by_default: bool,
    },
}

impl Db {
    /// The next tasks of `selection`. Going on from `after` passes over any that could not be removed.
    pub fn final_tasks(&self, selection: &Selection, after: Option<FinalKey>, limit: u32) -> Result<Vec<FinalTask>> {
        // A plus keeps SQLite from using that column's index, where another fits the order.
        let is_final = Filter::default().and("+settled_at IS NOT NULL");
        let filter = match selection {
            Selection::One(id) => is_final.and_some("id = ?", Some(id)),
            Selection::Matching(CleanFilter { session, status, .. }, cutoff) => is_final
                .and_some("session = ?", session.as_ref())
                .and_some("+status = ?", status.as_ref())
                .and_some("+settled_at <= ?", cutoff.as_ref()),
            Selection::Expired(cutoff) => Filter::default().and_some("settled_at <= ?", Some(cutoff)),
            Selection::LogsOfSession(session) => is_final.and("NOT log_evicted").and_some("session = ?", Some(session)),
            Selection::Evictable { session, by_default } => {
                let not_spared =
                    "session NOT IN (SELECT name FROM sessions WHERE NOT coalesce(settings ->> 'evict', ?))";
                let has_log = Filter::default().and("log_bytes > 0");
                has_log.and_some("session = ?", session.as_ref()).and_some(not_spared, Some(by_default))
            }
        };
        let FinalKey { seq, settled_at } = after.unwrap_or(FinalKey { seq: 0, settled_at: 0 });
        let (filter, order) = match selection {
            Selection::Expired(_) | Selection::Evictable { .. } => {
                (filter.and_with("(settled_at, seq) > (?, ?)", [&settled_at, &seq]), "settled_at, seq")
            }
            _ => (filter.and_with("seq > ?", [&seq]), "seq"),
        };
        let columns = "seq, settled_at, id, session, log_bytes, record -> '$.trace.pane'";
        let sql = format!("SELECT {columns} FROM tasks {} ORDER BY {order} LIMIT {limit}", filter.sql());
        self.all(&sql, filter.values(), |row| {
            let key = FinalKey { seq: row.get(0)?, settled_at: row.get(1)? };
            let pane = row.get::<_, Option<Json<Option<Pane>>>>(5)?.and_then(|pane| pane.0);
            Ok(FinalTask { key, id: row.get(2)?, session: row.get(3)?, log_bytes: row.get(4)?, pane })
        })
    }

    /// The time of the next thing that retention will remove: a task that ended after `cutoff`, or the oldest turn.
    pub fn next_to_expire(&self, cutoff: Timestamp) -> Result<Option<Timestamp>> {
        let task = self.value("SELECT min(settled_at) FROM tasks WHERE settled_at > ?", [cutoff])?;
        let turn: Option<Timestamp> = self.value("SELECT min(time) FROM events WHERE task IS NULL", [])?;
        Ok(task.into_iter().chain(turn).min())
    }

    pub fn latest_final(&self, limit: u32) -> Result<Vec<FinalKey>> {
        let sql = "SELECT seq, settled_at FROM tasks WHERE settled_at IS NOT NULL ORDER BY settled_at DESC LIMIT ?";
        self.all(sql, [limit], |row| Ok(FinalKey { seq: row.get(0)?, settled_at: row.get(1)? }))
    }

    /// `None` if it has been removed.
    pub fn final_task(&self, FinalKey { seq, settled_at }: FinalKey) -> Result<Option<Task>> {
        Ok(self.tasks("WHERE seq = ? AND settled_at = ?", params![seq, settled_at])?.pop())
    }
}
