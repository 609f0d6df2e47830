//! Choosing final tasks to evict or remove, and doing so.
//!
//! A log goes before its row changes. A crash between the two leaves a row that is chosen again, never a stray file.

use std::path::Path;

use rusqlite::Result;

use super::sql::{Db, Filter, Json};
use crate::folder::remove_file;
use crate::model::{CleanFilter, Pane, Stream, TaskId, Timestamp};

const BATCH: u32 = 256;

pub struct Victim {
    pub id: TaskId,
    pub session: String,
    pub log_bytes: u64,
    pub pane: Option<Pane>,
}

impl Db {
    fn victims(&self, filter: &Filter, rest: &str) -> Result<Vec<Victim>> {
        let sql = format!("SELECT id, session, log_bytes, record -> '$.trace.pane' FROM tasks {} {rest}", filter.sql());
        self.all(&sql, filter.values(), |row| {
            let pane = row.get::<_, Option<Json<Option<Pane>>>>(3)?.and_then(|pane| pane.0);
            Ok(Victim { id: row.get(0)?, session: row.get(1)?, log_bytes: row.get(2)?, pane })
        })
    }

    fn remove_log(&self, id: &TaskId) -> Result<()> {
        // Any error of ours would do here, and this one shows its text alone.
        let fault =
            |path: &Path, error| rusqlite::Error::ToSqlConversionFailure(format!("{}: {error}", path.display()).into());
        let files = self.folder.files_of(id);
        if files.exists() {
            std::fs::remove_dir_all(&files).map_err(|error| fault(&files, error))?;
        }
        [Stream::Stderr, Stream::Stdout].into_iter().try_for_each(|stream| {
            let path = self.folder.log_of(id, stream);
            remove_file(&path).map_err(|error| fault(&path, error))
        })
    }

    fn evict(&self, victims: Vec<Victim>) -> Result<Vec<Victim>> {
        for victim in &victims {
            self.remove_log(&victim.id)?;
            self.run("UPDATE tasks SET log_bytes = 0, log_evicted = TRUE WHERE id = ?", [&victim.id])?;
        }
        Ok(victims)
    }

    fn remove(&self, victims: Vec<Victim>) -> Result<Vec<Victim>> {
        for victim in &victims {
            self.remove_log(&victim.id)?;
            self.forget_task(&victim.id)?;
        }
        Ok(victims)
    }

    /// Removes a task's record, request, events and notice.
    pub fn forget_task(&self, id: &TaskId) -> Result<()> {
        self.run("DELETE FROM tasks WHERE id = ?", [id]).map(drop)
    }

    /// Evicts the oldest log of a final task: in `session` if one is named, and never in one of `spared`.
    pub fn evict_oldest(&self, session: Option<&str>, spared: &[String]) -> Result<Vec<Victim>> {
        let spared = Json(spared);
        let filter = Filter::default().and("log_bytes > 0").and_some("session = ?", session.as_ref());
        let filter = filter.and_some("session NOT IN (SELECT value FROM json_each(?))", Some(&spared));
        self.evict(self.victims(&filter, "ORDER BY settled_at LIMIT 1")?)
    }

    pub fn evict_session(&self, session: &str) -> Result<Vec<Victim>> {
        let filter = Filter::default().and("NOT log_evicted AND +settled_at IS NOT NULL");
        self.evict(self.victims(&filter.and_some("session = ?", Some(&session)), "")?)
    }

    pub fn remove_task(&self, id: &TaskId) -> Result<Vec<Victim>> {
        self.remove(self.victims(&Filter::default().and_some("id = ?", Some(id)), "")?)
    }

    /// Removes one batch of the final tasks that match, and were settled by `cutoff`.
    pub fn remove_final(&self, which: &CleanFilter, cutoff: Option<Timestamp>) -> Result<Vec<Victim>> {
        let filter = Filter::default().and("settled_at IS NOT NULL").and_some("settled_at <= ?", cutoff.as_ref());
        let filter =
            filter.and_some("session = ?", which.session.as_ref()).and_some("status = ?", which.status.as_ref());
        self.remove(self.victims(&filter, &format!("LIMIT {BATCH}"))?)
    }

    pub fn remove_taskless_events(&self, cutoff: Timestamp) -> Result<()> {
        self.run("DELETE FROM events WHERE task IS NULL AND time <= ?", [cutoff]).map(drop)
    }

    /// When the oldest thing that retention will remove was settled.
    pub fn oldest_settled(&self) -> Result<Option<Timestamp>> {
        let task = self.value("SELECT min(settled_at) FROM tasks WHERE settled_at IS NOT NULL", [])?;
        let event: Option<Timestamp> = self.value("SELECT min(time) FROM events WHERE task IS NULL", [])?;
        Ok(task.into_iter().chain(event).min())
    }
}
