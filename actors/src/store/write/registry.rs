//! What the registry writes: new tasks, stops, sessions and the admission switch.

use rusqlite::{Result, params};

use super::Transaction;
use crate::model::{Cause, Event, Record, Request, SessionSettings, Status, Task, TaskId, Timestamp};
use crate::store::sql::Json;

impl Transaction<'_> {
    pub fn insert_task(&self, record: &Record, request: &Request) -> Result<()> {
        let Task { id, session, name, status, .. } = &record.task;
        // `OR FAIL` tells SQLite that an error ends the whole transaction, so it keeps no journal of the statement.
        let seq = self.insert(
            "INSERT OR FAIL INTO tasks (id, session, name, status, idempotency_key, record) VALUES (?, ?, ?, ?, ?, ?)",
            params![id, session, name, status, request.idempotency_key, Json(record)],
        )?;
        self.run("INSERT INTO requests VALUES (?, ?)", params![seq, Json(request)])?;
        self.add_dependencies(&record.task)
    }

    /// Notes what a task waits for, so that a failure can skip it in the transaction of its own result.
    pub fn add_dependencies(&self, task: &Task) -> Result<()> {
        for awaited in &task.waiting_for {
            self.run("INSERT OR IGNORE INTO dependencies VALUES (?, ?)", [awaited, &task.id])?;
            // Its result may be stored, and still on its way to the registry.
            if let Some(skip) = self.final_record(awaited)?.and_then(|record| record.skip_cause()) {
                self.record_cause(std::slice::from_ref(&task.id), &skip)?;
            }
        }
        Ok(())
    }

    /// The first cause wins. But a cancel replaces a cause that ends only one attempt, or a crash would undo the cancel.
    pub fn record_cause(&self, tasks: &[TaskId], cause: &Cause) -> Result<()> {
        let sql = "UPDATE tasks SET cause = ? WHERE id = ? AND settled_at IS NULL AND (cause IS NULL
            OR (? AND cause ->> 'status' != 'cancelled' AND status = 'running' AND record ->> '$.task.restart' NOT NULL))";
        let record = |id| self.run(sql, params![Json(cause), id, cause.status == Status::Cancelled]);
        tasks.iter().try_for_each(|id| record(id).map(drop))
    }

    pub fn save_session(&self, name: &str, settings: &SessionSettings) -> Result<()> {
        let sql = "INSERT INTO sessions VALUES (?1, ?2) ON CONFLICT DO UPDATE SET settings = ?2 WHERE settings != ?2";
        self.run(sql, params![name, Json(settings)]).map(drop)
    }

    pub fn set_admission(&self, open: bool) -> Result<()> {
        self.run("DELETE FROM admission_off", [])?;
        if !open {
            self.run("INSERT INTO admission_off VALUES (?)", [Timestamp::now()])?;
        }
        Ok(())
    }

    /// Stores an event that is about no task, and returns it with its `seq`.
    pub fn add_turn(&self, event: Event) -> Result<Event> {
        Ok(Event { seq: self.add_event(event.clone(), true)?, ..event })
    }
}
