//! Tasks' records and requests.

use rusqlite::{Result, Row};

use crate::model::{Cause, ListQuery, Record, Request, Status, Stream, Task, TaskId, TaskList};
use crate::store::sql::{Db, Filter, Json, json};

const RECORD: &str = "SELECT record, log_evicted, cause FROM tasks";
const LATEST: u32 = 20;
/// The tasks whose end the session `?1`, or with null any session, has yet to learn of.
const UNTOLD: &str = "seq IN (SELECT seq FROM tasks WHERE status IN ('queued', 'running')
        AND record ->> '$.task.parent' IS NULL
        AND (?1 IS NULL OR session = ?1 OR ?1 IN (SELECT value FROM json_each(record, '$.task.reused_by')))
    UNION ALL SELECT events.task FROM inbox JOIN events ON events.seq = inbox.event
        WHERE inbox.status != 'running' AND (?1 IS NULL OR inbox.session = ?1))";

const HAS_LABEL: &str =
    "EXISTS (SELECT 1 FROM json_each(record, '$.task.labels') WHERE ? IN (key, key || '=' || value))";

pub struct Unfinished {
    pub record: Record,
    /// The stop that was recorded for it.
    pub cause: Option<Cause>,
}

impl Db {
    fn record(&self, row: &Row) -> Result<Record> {
        let mut record: Record = json(row, 0)?;
        record.task.log_evicted = row.get(1)?;
        if record.task.pool.is_some() {
            return Ok(record);
        }
        // The folder may have been moved, and its path need not be UTF-8.
        record.task.log_path = self.folder.log(&record.task.id);
        if let Some(folder) = &mut record.task.folder {
            folder.path = self.folder.files_of(&record.task.id);
        }
        if let Some(second) = &mut record.task.stderr {
            second.log_path = self.folder.log_of(&record.task.id, Stream::Stderr);
        }
        Ok(record)
    }

    pub(super) fn tasks(&self, rest: &str, params: impl rusqlite::Params) -> Result<Vec<Task>> {
        self.all(&format!("{RECORD} {rest}"), params, |row| Ok(self.record(row)?.task))
    }

    pub fn request(&self, id: &TaskId) -> Result<Option<Request>> {
        self.one("SELECT request FROM requests JOIN tasks ON seq = task WHERE id = ?", [id], |row| json(row, 0))
    }

    /// In the order of arrival.
    pub fn unfinished(&self) -> Result<Vec<Unfinished>> {
        self.all(&format!("{RECORD} WHERE status IN ('queued', 'running') ORDER BY seq"), [], |row| {
            let cause = row.get::<_, Option<Json<Cause>>>(2)?.map(|cause| cause.0);
            Ok(Unfinished { record: self.record(row)?, cause })
        })
    }

    pub fn final_record(&self, id: &TaskId) -> Result<Option<Record>> {
        self.one(&format!("{RECORD} WHERE id = ? AND settled_at IS NOT NULL"), [id], |row| self.record(row))
    }

    pub fn task_by_key(&self, session: &str, key: &str) -> Result<Option<Task>> {
        Ok(self.tasks("WHERE session = ? AND idempotency_key = ?", [session, key])?.pop())
    }

    /// The task with this id, or else the session's newest with this name, or else a few whose id begins so.
    pub fn find_tasks(&self, reference: &str, session: Option<&str>) -> Result<Vec<Task>> {
        let mut found = self.tasks("WHERE id = ?", [reference])?;
        if let Some(session) = session.filter(|_| found.is_empty()) {
            found = self.tasks("WHERE session = ? AND name = ? ORDER BY seq DESC LIMIT 1", [session, reference])?;
        }
        if found.is_empty() && !reference.is_empty() {
            // Ids are hexadecimal, so `g` sorts after any digit that could follow.
            found = self.tasks("WHERE id > ?1 AND id < ?1 || 'g' ORDER BY id LIMIT 4", [reference])?;
        }
        Ok(found)
    }

    /// `None` if `before` names no task.
    pub fn list(&self, query: &ListQuery) -> Result<Option<TaskList>> {
        let before = query.before.as_ref().map(|id| self.value::<u64>("SELECT seq FROM tasks WHERE id = ?", [id]));
        let before = match before.transpose()? {
            Some(None) => return Ok(None),
            found => found.flatten(),
        };
        let in_session = || Filter::default().and_some("session = ?", query.session.as_ref());
        let tallied = || in_session().and_some("status = ?", query.status.as_ref());
        // The plus keeps SQLite from walking the session's whole history where another index is far smaller.
        let by_other_index = || {
            Filter::default()
                .and_some("+session = ?", query.session.as_ref())
                .and_some("status = ?", query.status.as_ref())
        };
        let matching = || {
            let whatever_its_labels = match query.status {
                _ if query.untold => {
                    Filter::default().and_with(UNTOLD, [&query.session]).and_some("status = ?", query.status.as_ref())
                }
                Some(Status::Queued | Status::Running) => by_other_index(),
                _ => tallied(),
            };
            whatever_its_labels.and_some(HAS_LABEL, query.label.as_ref())
        };
        let count = |what: &str, filter: Filter| {
            Ok::<u64, rusqlite::Error>(
                self.value(&format!("SELECT {what} {}", filter.sql()), filter.values())?.unwrap_or(0),
            )
        };

        let page = matching().and_some("seq < ?", before.as_ref());
        let limit = query.limit.unwrap_or(LATEST);
        let mut tasks = self.tasks(&format!("{} ORDER BY seq DESC LIMIT {limit}", page.sql()), page.values())?;
        if let Some(last) =
            tasks.last().map(|task| task.id.clone()).filter(|_| query.limit.is_none() && before.is_none())
        {
            let older = by_other_index().and("status = 'running'").and_some(HAS_LABEL, query.label.as_ref());
            let older = older.and_some("seq < (SELECT seq FROM tasks WHERE id = ?)", Some(&last));
            tasks.extend(self.tasks(&format!("{} ORDER BY seq DESC", older.sql()), older.values())?);
        }
        let total = if query.untold || query.label.is_some() {
            count("count(*) FROM tasks", matching())
        } else {
            count("sum(tasks) FROM tallies", tallied())
        }?;
        let running = count("sum(tasks) FROM tallies", in_session().and("status = 'running'"))?;
        Ok(Some(TaskList { omitted: total.saturating_sub(tasks.len() as u64), tasks, total, running }))
    }
}
