//! What a task's actor writes: its record, its events and its notices.

use std::time::Duration;

use rusqlite::{Result, params};

use super::Transaction;
use crate::model::{Event, EventKind, Record, Status, TaskId, Timestamp};
use crate::store::sql::Json;

/// So that the matches, restarts and progress of a task that runs for weeks do not fill the store.
const KEPT_EVENTS_OF_A_KIND: u32 = 1000;

struct Notice {
    wake: bool,
    /// No reader can claim it before this.
    held_until: Timestamp,
}

impl Transaction<'_> {
    /// Saves the record of a task that is not final.
    pub fn save_task(&self, record: &Record) -> Result<()> {
        let (id, status) = (&record.task.id, record.task.status);
        self.run("UPDATE tasks SET record = ? WHERE id = ?", params![Json(record), id])?;
        // Apart, because setting the status rewrites an index and the tallies even if it has not changed.
        self.run("UPDATE OR FAIL tasks SET status = ?1 WHERE id = ?2 AND status != ?1", params![status, id]).map(drop)
    }

    /// Stores an event of a task that is not final, with its notice if it gets one.
    pub fn add_task_event(&self, record: &Record, event: Event, hold: Duration) -> Result<()> {
        let (kind, notice) = (event.kind, Notice { wake: record.config.wake, held_until: event.time.after(hold) });
        match kind {
            // A watch and a heartbeat are requests to be told, whatever `notify` says about the task's end.
            EventKind::TaskMatched => self.add_event_with_notice(event, Status::Running, Some(notice))?,
            EventKind::TaskHeartbeat => {
                self.add_event_with_notice(event, Status::Running, record.handed_back.then_some(notice))?;
            }
            EventKind::TaskNeedsInput => {
                self.add_event_with_notice(event, Status::Running, record.notifies().then_some(notice))?;
            }
            EventKind::TaskStarted => return self.add_event(event, record.notifies()).map(drop),
            EventKind::TaskProgressed => drop(self.add_event(event, false)?),
            _ => drop(self.add_event(event, record.notifies())?),
        }
        let trim = "DELETE FROM events WHERE seq IN (SELECT seq FROM events
            WHERE task = (SELECT seq FROM tasks WHERE id = ?) AND type = ? ORDER BY seq DESC LIMIT -1 OFFSET ?)";
        self.run(trim, params![record.task.id, kind.to_string(), KEPT_EVENTS_OF_A_KIND]).map(drop)
    }

    /// Takes back the unread notices of one kind, as they are no longer true or have been shown in another way.
    pub fn withdraw_notices(&self, id: &TaskId, kind: EventKind) -> Result<()> {
        let sql = "DELETE FROM inbox WHERE event IN
            (SELECT events.seq FROM events JOIN tasks ON tasks.seq = task WHERE id = ? AND type = ?)";
        self.run(sql, params![id, kind.to_string()]).map(drop)
    }

    /// The cause that ended one attempt must not stop the next. A cancel is for the whole task, and stays.
    pub fn clear_attempt_cause(&self, id: &TaskId) -> Result<()> {
        self.run("UPDATE tasks SET cause = NULL WHERE id = ? AND cause ->> 'status' != 'cancelled'", [id]).map(drop)
    }

    /// Stores a task's final status with its one `task.finished` event, its notice, and the skip of its dependants.
    pub fn finish_task(&self, record: &Record, event: Event, hold: Duration) -> Result<()> {
        let task = &record.task;
        let notice = record.notifies().then(|| Notice { wake: record.config.wake, held_until: event.time.after(hold) });
        self.run(
            "UPDATE OR FAIL tasks SET status = ?, settled_at = ?, log_bytes = ?, record = ? WHERE id = ?",
            params![task.status, event.time, task.bytes_on_disk(), Json(record), task.id],
        )?;
        if record.was_cancelled_unseen() {
            self.run("UPDATE tasks SET idempotency_key = NULL WHERE id = ?", [&task.id])?;
        }
        if record.heartbeat.is_some() || !record.prompt.is_unused() {
            self.withdraw_notices(&task.id, EventKind::TaskHeartbeat)?;
            self.withdraw_notices(&task.id, EventKind::TaskNeedsInput)?;
        }
        let sql = "DELETE FROM dependencies WHERE awaited = ? RETURNING task";
        let dependants: Vec<TaskId> = self.all(sql, [&task.id], |row| row.get(0))?;
        if let Some(skip) = record.skip_cause() {
            self.record_cause(&dependants, &skip)?;
        }
        let (has_notice, held_until) = (notice.is_some(), event.time.after(hold));
        let copy = (!task.reused_by.is_empty()).then(|| event.clone());
        self.add_event_with_notice(event, task.status, notice)?;
        for (session, event) in task.reused_by.iter().zip(copy.iter().cycle()) {
            if !(has_notice && *session == task.session) {
                let notice = Notice { wake: true, held_until };
                self.add_event_with_notice(event.for_reuser(session), task.status, Some(notice))?;
            }
        }
        Ok(())
    }

    /// A session that is being closed gets no notices.
    fn add_event_with_notice(&self, event: Event, status: Status, notice: Option<Notice>) -> Result<()> {
        let is_closing = self.value("SELECT settings ->> 'closing' FROM sessions WHERE name = ?", [&event.session])?;
        let (notice, session, time) = (notice.filter(|_| is_closing != Some(true)), event.session.clone(), event.time);
        let seq = self.add_event(event, notice.is_some())?;
        let Some(Notice { wake, held_until }) = notice else { return Ok(()) };
        let sql = "INSERT INTO inbox (event, session, status, wake, held_from, held_until) VALUES (?, ?, ?, ?, ?, ?)";
        self.run(sql, params![seq, session, status, wake, time, held_until]).map(drop)
    }
}
