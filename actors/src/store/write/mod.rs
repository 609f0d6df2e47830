//! Every write to the store, in one file for each actor that makes it. A row has one writer at a time:
//!
//! | rows | writer |
//! |---|---|
//! | `sessions`, `admission_off` | The registry. The janitor deletes a session that is over |
//! | A task's rows in `tasks`, `requests` and `events` | The registry adds them, the task's actor writes them while it lives, and the janitor has them once it is final |
//! | `inbox` | A task's actor adds a notice, and withdraws one that is no longer true. All else is the inbox's |
//! | `cursors` | Each destination's actor |
//!
//! The exception is `tasks.cause`. Whoever stops many tasks at once sets it, so that a crash cannot leave some running.

mod delivery;
mod inbox;
mod janitor;
mod registry;
mod task;

use std::cell::RefCell;
use std::ops::Deref;

use rusqlite::{Params, Result, params};

use super::read::Published;
use super::sql::{Db, Json};
use crate::model::Event;

/// An open transaction. An error rolls all of it back.
pub struct Transaction<'a> {
    db: &'a Db,
    events: RefCell<Vec<Published>>,
}

impl Deref for Transaction<'_> {
    type Target = Db;

    fn deref(&self) -> &Db {
        self.db
    }
}

impl<'a> Transaction<'a> {
    pub(super) fn new(db: &'a Db) -> Self {
        Self { db, events: RefCell::default() }
    }

    /// The events to announce once it has committed.
    pub(super) fn into_events(self) -> Vec<Published> {
        self.events.into_inner()
    }

    /// Returns how many rows were changed.
    fn run(&self, sql: &str, params: impl Params) -> Result<u64> {
        Ok(self.db.connection().prepare_cached(sql)?.execute(params)? as u64)
    }

    /// Returns the new row's id.
    fn insert(&self, sql: &str, params: impl Params) -> Result<u64> {
        Ok(self.db.connection().prepare_cached(sql)?.insert(params)?.cast_unsigned())
    }

    /// Returns the event's `seq`. Unless it is `pushed`, only subscriptions get it.
    fn add_event(&self, event: Event, pushed: bool) -> Result<u64> {
        let task = event.task.as_ref().map(|task| &task.id);
        let seq = self.insert(
            "INSERT INTO events (task, session, type, time, pushed, event)
                VALUES ((SELECT seq FROM tasks WHERE id = ?), ?, ?, ?, ?, ?)",
            params![task, event.session, event.kind.to_string(), event.time, pushed, Json(&event)],
        )?;
        self.events.borrow_mut().push(Published { event: Event { seq, ..event }, pushed });
        Ok(seq)
    }
}
