//! The calls that are one request and one reply. An `id` here is never a name: [`Client::find`] resolves those.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use backon::BlockingRetryable;
use serde::de::DeserializeOwned;
use taskward::{
    Claim, CleanFilter, ErrorCode, ListQuery, Notices, Outcome, Pty, Session, SessionChange, Signal, Task, TaskList,
    Turn,
};
use taskward_actors::shared::{LogOffsets, is_task_id};

use super::backoff::backoff;
use super::{Client, Deadline, Failure, HttpRequest, Result};
use crate::http::wire::{
    AckBody, Acknowledged, Admission, Cleaned, DeliveryList, ExtendBody, Health, InputBody, Notified, SessionList,
    ShownBody, SignalBody, StopBody, Stopped, TestBody, TrialList, WaitBody,
};

const LARGEST_PAGE: u32 = 1000;

impl Client {
    pub fn health(&self) -> Result<Health> {
        self.call(&HttpRequest::health())
    }

    pub fn task(&self, id: &str) -> Result<Task> {
        self.call(&HttpRequest::new("GET", &["tasks", id]).minimal())
    }

    /// The task with this id or prefix, or the newest of this name in `session`.
    pub fn find(&self, reference: &str, session: &str) -> Result<Task> {
        self.call(&HttpRequest::new("GET", &["tasks", reference]).query([("session", session)])?.minimal())
    }

    /// Like [`Client::find`], with what the task uses now and its ports.
    pub fn status(&self, reference: &str, session: &str) -> Result<Task> {
        self.call(&HttpRequest::new("GET", &["tasks", reference]).query([("session", session)])?)
    }

    /// Like [`Client::find`], for acting on a task: a name means the newest of that name that has not ended, if any.
    pub fn find_unfinished(&self, reference: &str, session: &str) -> Result<Task> {
        let newest = self.find(reference, session)?;
        match &newest.older_task {
            Some(older) if newest.status.is_final() => self.task(older),
            _ => Ok(newest),
        }
    }

    pub fn list(&self, query: &ListQuery) -> Result<TaskList> {
        self.call(&HttpRequest::new("GET", &["tasks"]).query(query)?)
    }

    /// The session's tasks that are not final or whose notice is unread, oldest first.
    pub fn untold(&self, session: &str) -> Result<Vec<Task>> {
        let mut query = ListQuery::default();
        (query.session, query.untold, query.limit) = (Some(session.to_owned()), true, Some(LARGEST_PAGE));
        let mut tasks = Vec::new();
        loop {
            let page = self.call::<TaskList>(&HttpRequest::new("GET", &["tasks"]).query(&query)?.minimal())?.tasks;
            let is_last = page.len() < LARGEST_PAGE as usize;
            query.before = page.last().map(|task| task.id.to_string());
            tasks.extend(page);
            if is_last {
                tasks.reverse();
                return Ok(tasks);
            }
        }
    }

    /// The task's result, which consumes its notice, or the task as it is at the deadline.
    pub fn wait(&self, id: &str, deadline: Deadline) -> Result<Outcome> {
        self.wait_until(id, &WaitBody::default(), deadline)
    }

    /// Like [`Client::wait`], with the pattern and port of `until`.
    pub fn wait_until(&self, id: &str, until: &WaitBody, deadline: Deadline) -> Result<Outcome> {
        let client = self.until(deadline);
        let outcome = client.retry(|| {
            let timeout_secs = deadline.left().as_ref().map(Duration::as_secs_f64);
            let body = WaitBody { timeout_secs, ..until.clone() };
            client.call_once(
                &HttpRequest::new("POST", &["tasks", id, "wait"])
                    .query([("session", self.session.as_deref())])?
                    .body(&body)?,
            )
        });
        match outcome {
            // Such a daemon detects no prompts.
            Err(failure) if failure.is_unknown_field("until_input") => {
                self.wait_until(id, &WaitBody { until_input: false, ..until.clone() }, deadline)
            }
            outcome => outcome,
        }
    }

    /// Returns how far the session has been shown the task's output in all.
    pub fn note_shown(&self, id: &str, shown: &ShownBody) -> Result<LogOffsets> {
        self.call(&HttpRequest::new("POST", &["tasks", id, "shown"]).body(shown)?)
    }

    /// Like [`Client::wait`], for whatever [`Client::find`] takes. An id costs one request.
    pub fn find_and_wait(&self, reference: &str, session: &str, deadline: Deadline) -> Result<Outcome> {
        if is_task_id(reference) {
            match self.wait(reference, deadline) {
                Err(Failure::Refused(error)) if error.code == ErrorCode::UnknownTask => {}
                outcome => return outcome,
            }
        }
        // Resolved once, as a name may mean a newer task by the time of a reconnection.
        let found = self.find(reference, session)?;
        let mut outcome = self.wait(&found.id, deadline)?;
        outcome.task.older_task = found.older_task;
        Ok(outcome)
    }

    /// Each of the stops returns once its tasks are final, and consumes their notices in the session `reader`.
    pub fn stop(&self, id: &str, reader: &str) -> Result<Task> {
        self.call_stop(&["tasks", id, "stop"], reader)
    }

    pub fn stop_session(&self, name: &str, reader: &str) -> Result<Stopped> {
        self.call_stop(&["sessions", name, "stop"], reader)
    }

    /// Stops the session's tasks, and leaves their notices for whoever comes back to it.
    pub fn abandon_session(&self, name: &str) -> Result<Stopped> {
        self.call(&HttpRequest::new("POST", &["sessions", name, "stop"]))
    }

    pub fn stop_everything(&self, reader: &str) -> Result<Stopped> {
        self.call_stop(&["stop"], reader)
    }

    pub fn extend(&self, id: &str, timeout_secs: u64) -> Result<Task> {
        self.call(&HttpRequest::new("PATCH", &["tasks", id]).body(&ExtendBody { timeout_secs })?)
    }

    pub fn signal(&self, id: &str, signal: Signal) -> Result<Task> {
        self.call_once(&HttpRequest::new("POST", &["tasks", id, "signal"]).body(&SignalBody { signal })?)
    }

    /// Returns the task as it was just before the input.
    pub fn input(&self, id: &str, text: &[u8], close: bool) -> Result<Task> {
        let body = InputBody { text: Some(OsStr::from_bytes(text).into()), close };
        self.call_once(&HttpRequest::new("POST", &["tasks", id, "input"]).body(&body)?)
    }

    pub fn resize(&self, id: &str, size: Pty) -> Result<Task> {
        self.call(&HttpRequest::new("POST", &["tasks", id, "resize"]).body(&size)?)
    }

    pub fn remove(&self, id: &str) -> Result<Task> {
        self.call_once(&HttpRequest::new("DELETE", &["tasks", id]))
    }

    pub fn clean(&self, filter: &CleanFilter) -> Result<Cleaned> {
        self.call_once(&HttpRequest::new("POST", &["clean"]).body(filter)?)
    }

    pub fn sessions(&self) -> Result<SessionList> {
        self.call(&HttpRequest::new("GET", &["sessions"]))
    }

    pub fn session(&self, name: &str) -> Result<Session> {
        self.call(&HttpRequest::new("GET", &["sessions", name]))
    }

    pub fn change_session(&self, name: &str, change: &SessionChange) -> Result<Session> {
        self.call(&HttpRequest::new("PUT", &["sessions", name]).body(change)?)
    }

    pub fn close_session(&self, name: &str) -> Result<Stopped> {
        self.call(&HttpRequest::new("DELETE", &["sessions", name]))
    }

    pub fn admission(&self) -> Result<Admission> {
        self.call(&HttpRequest::new("GET", &["admission"]))
    }

    pub fn set_admission(&self, open: bool) -> Result<Admission> {
        self.call(&HttpRequest::new("PUT", &["admission"]).body(&Admission { open })?)
    }

    pub fn peek(&self, session: &str) -> Result<Notices> {
        self.call(&HttpRequest::new("GET", &["sessions", session, "inbox"]))
    }

    /// Claims the session's notices. They come back unless they are [acknowledged](Client::acknowledge).
    pub fn claim(&self, session: &str, mut claim: Claim) -> Result<Notices> {
        let deadline = Deadline::after(claim.wait_secs.filter(|&secs| secs > 0).map(Duration::from_secs));
        let client = self.until(deadline);
        client.retry(|| {
            if let Some(left) = deadline.left() {
                // Never down to zero, which would also take the notices that should not wake a reader.
                claim.wait_secs = Some((left.as_secs_f64().ceil() as u64).max(1));
            }
            client.call_once(&HttpRequest::new("POST", &["sessions", session, "inbox", "claim"]).body(&claim)?)
        })
    }

    pub fn acknowledge(&self, session: &str, claim: String) -> Result<Acknowledged> {
        self.call(&HttpRequest::new("POST", &["sessions", session, "inbox", "ack"]).body(&AckBody { claim })?)
    }

    pub fn notify_turn(&self, turn: &Turn) -> Result<Notified> {
        self.call_once(&HttpRequest::new("POST", &["notify"]).body(turn)?)
    }

    pub fn deliveries(&self) -> Result<DeliveryList> {
        self.call(&HttpRequest::new("GET", &["deliveries"]))
    }

    pub fn test_deliveries(&self, name: Option<String>) -> Result<TrialList> {
        self.call_once(&HttpRequest::new("POST", &["deliveries", "test"]).body(&TestBody { name })?)
    }

    /// Stops hold their connections through the grace period, so many at once may have to take turns.
    fn call_stop<T: DeserializeOwned>(&self, segments: &[&str], reader: &str) -> Result<T> {
        let request = HttpRequest::new("POST", segments).body(&StopBody { consume_for: Some(reader.to_owned()) })?;
        let is_overloaded =
            |failure: &Failure| matches!(failure, Failure::Refused(error) if error.code == ErrorCode::Overloaded);
        (|| self.call(&request)).retry(backoff()).when(is_overloaded).call()
    }
}
