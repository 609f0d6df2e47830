//! Tasks' records and requests.
//!
//! An error rolls the whole transaction back. `OR FAIL` tells SQLite so, which then keeps no journal of the statement.

mod settled;

use rusqlite::{Result, Row, params};

use super::sql::{Db, Filter, Json, json};
use super::{Notice, Published};
use crate::model::{Cause, Event, ListQuery, Record, Request, Status, Stream, Task, TaskId, TaskList};

const RECORD: &str = "SELECT record, log_evicted, seq, cause FROM tasks";
const LATEST: u32 = 20;
/// So that the matches and restarts of a task that runs for weeks do not fill the store.
const KEPT_EVENTS_OF_A_KIND: u32 = 1000;
const UNTOLD: &str = "seq IN (SELECT seq FROM tasks WHERE status IN ('queued', 'running')
        AND record ->> '$.task.parent' IS NULL
    UNION ALL SELECT events.task FROM inbox JOIN events ON events.seq = inbox.event WHERE inbox.status != 'running')";

pub struct Unfinished {
    pub seq: u64,
    pub record: Record,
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

    fn tasks(&self, rest: &str, params: impl rusqlite::Params) -> Result<Vec<Task>> {
        self.all(&format!("{RECORD} {rest}"), params, |row| Ok(self.record(row)?.task))
    }

    /// Returns the task's place in the order of arrival.
    pub fn insert_task(&self, record: &Record, request: &Request) -> Result<u64> {
        let Task { id, session, name, status, .. } = &record.task;
        let seq = self.insert(
            "INSERT OR FAIL INTO tasks (id, session, name, status, idempotency_key, record) VALUES (?, ?, ?, ?, ?, ?)",
            params![id, session, name, status, request.idempotency_key, Json(record)],
        )?;
        self.run("INSERT INTO requests VALUES (?, ?)", params![seq, Json(request)])?;
        Ok(seq)
    }

    /// Saves a change that leaves the status as it is.
    pub fn update_task(&self, seq: u64, record: &Record) -> Result<()> {
        self.run("UPDATE tasks SET record = ? WHERE seq = ?", params![Json(record), seq]).map(drop)
    }

    pub fn mark_running(&self, seq: u64, record: &Record) -> Result<()> {
        let sql = "UPDATE OR FAIL tasks SET status = 'running', record = ? WHERE seq = ?";
        self.run(sql, params![Json(record), seq]).map(drop)
    }

    /// Saves a pooled task that is not final.
    pub fn save_pooled(&self, seq: u64, record: &Record) -> Result<()> {
        if record.task.status == Status::Running {
            self.mark_running(seq, record)
        } else {
            self.update_task(seq, record)
        }
    }

    /// Stores an event from a pooled task's node with its record. Only a match gets the notice.
    pub fn add_relayed(&self, seq: u64, record: &Record, event: Event, notice: Option<Notice>) -> Result<Published> {
        self.save_pooled(seq, record)?;
        if event.kind == crate::model::EventKind::TaskMatched {
            return self.add_matches(seq, record, event, notice);
        }
        let published = self.add_event(Some(seq), event, record.config.notify && record.handed_back)?;
        self.trim_events(seq, &published.event).map(|()| published)
    }

    /// The first cause wins. But a cancel replaces one that ends only an attempt, or a crash would undo it.
    pub fn record_cause(&self, tasks: &[TaskId], cause: &Cause) -> Result<()> {
        let sql = "UPDATE tasks SET cause = ? WHERE id = ? AND (cause IS NULL
            OR (? AND cause ->> 'status' != 'cancelled' AND status = 'running' AND record ->> '$.task.restart' NOT NULL))";
        let record = |id| self.run(sql, params![Json(cause), id, cause.status == Status::Cancelled]);
        tasks.iter().try_for_each(|id| record(id).map(drop))
    }

    /// Stores a task's final status with its one completion event, and its notice if it gets one.
    pub fn settle(&self, seq: u64, record: &Record, event: Event, notice: Option<Notice>) -> Result<Published> {
        let task = &record.task;
        self.run(
            "UPDATE OR FAIL tasks SET status = ?, settled_at = ?, log_bytes = ?, record = ? WHERE seq = ?",
            params![task.status, event.time, task.bytes_on_disk(), Json(record), seq],
        )?;
        // Nobody learned of it and nothing ran, so a retry of the start should run it.
        let left_no_sign = task.capture_complete && (task.pid, task.exit_code, task.signal) == (None, None, None);
        let never_ran = left_no_sign && !record.started_without_pid;
        if !record.handed_back && task.status == Status::Cancelled && never_ran && record.restarts.is_none() {
            self.run("UPDATE tasks SET idempotency_key = NULL WHERE seq = ?", [seq])?;
        }
        let published = self.add_event(Some(seq), event, notice.is_some())?;
        notice.map(|notice| self.add_notice(&published.event, task.status, notice)).transpose()?;
        Ok(published)
    }

    /// Stores a `task.matched` event with the record that says how far it has searched.
    pub fn add_matches(&self, seq: u64, record: &Record, event: Event, notice: Option<Notice>) -> Result<Published> {
        self.update_task(seq, record)?;
        let published = self.add_event(Some(seq), event, notice.is_some())?;
        notice.map(|notice| self.add_notice(&published.event, Status::Running, notice)).transpose()?;
        self.trim_events(seq, &published.event).map(|()| published)
    }

    /// Stores the end of an attempt with its `task.restarting` event. Its cause must not stop the next.
    pub fn back_off(&self, seq: u64, record: &Record, event: Event) -> Result<Published> {
        self.run("UPDATE tasks SET cause = NULL, record = ? WHERE seq = ?", params![Json(record), seq])?;
        let published = self.add_event(Some(seq), event, record.config.notify && record.handed_back)?;
        self.trim_events(seq, &published.event).map(|()| published)
    }

    fn trim_events(&self, task: u64, newest: &Event) -> Result<()> {
        self.run(
            "DELETE FROM events WHERE seq IN
                (SELECT seq FROM events WHERE task = ? AND type = ? ORDER BY seq DESC LIMIT -1 OFFSET ?)",
            params![task, newest.kind.to_string(), KEPT_EVENTS_OF_A_KIND],
        )
        .map(drop)
    }

    pub fn request(&self, id: &TaskId) -> Result<Option<Request>> {
        self.one("SELECT request FROM requests JOIN tasks ON seq = task WHERE id = ?", [id], |row| json(row, 0))
    }

    /// In the order of arrival.
    pub fn unfinished(&self) -> Result<Vec<Unfinished>> {
        self.all(&format!("{RECORD} WHERE status IN ('queued', 'running') ORDER BY seq"), [], |row| {
            let cause = row.get::<_, Option<Json<Cause>>>(3)?.map(|cause| cause.0);
            Ok(Unfinished { seq: row.get(2)?, record: self.record(row)?, cause })
        })
    }

    pub fn record_of(&self, id: &TaskId) -> Result<Option<Record>> {
        self.one(&format!("{RECORD} WHERE id = ?"), [id], |row| self.record(row))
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
            // Ids are hexadecimal, so `g` sorts after every way to go on.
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
        let matching = || match query.status {
            _ if query.untold => by_other_index().and(UNTOLD),
            Some(Status::Queued | Status::Running) => by_other_index(),
            _ => tallied(),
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
            let older = by_other_index().and("status = 'running'");
            let older = older.and_some("seq < (SELECT seq FROM tasks WHERE id = ?)", Some(&last));
            tasks.extend(self.tasks(&format!("{} ORDER BY seq DESC", older.sql()), older.values())?);
        }
        let total = if query.untold {
            count("count(*) FROM tasks", matching())
        } else {
            count("sum(tasks) FROM tallies", tallied())
        }?;
        let running = count("sum(tasks) FROM tallies", in_session().and("status = 'running'"))?;
        Ok(Some(TaskList { omitted: total.saturating_sub(tasks.len() as u64), tasks, total, running }))
    }
}
