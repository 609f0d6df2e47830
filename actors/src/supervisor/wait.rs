use std::time::Duration;

use super::Supervisor;
use super::lookup::Found;
use crate::feed::End;
use crate::log::{Excerpt, LogFile};
use crate::model::{Error, Event, Limits, Outcome, Result, Task};

/// How to wait. The default has no time limit, and consumes the task's notice.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Wait {
    /// When this runs out, the wait returns the task as it is then.
    pub timeout: Option<Duration>,
    /// Whether returning the result takes the task's notice out of its session's inbox.
    pub consume: bool,
    /// Return as soon as a line of the task's output, past or future, matches this regular expression.
    pub pattern: Option<String>,
    /// The byte of the log at which the search for `pattern` begins, as at the start of a line.
    pub offset: u64,
    /// The same for a separate stderr.
    pub stderr_offset: u64,
    /// Return as soon as this TCP port accepts a connection on loopback. With a `pattern`, both must hold.
    ///
    /// A listener that is another task's, or that was there before the task, does not count.
    pub port: Option<u16>,
    /// Like `port`, for the first port on which the task's own processes listen.
    pub any_port: bool,
    /// The port must also answer a GET of this path with 2xx or 3xx. With no `port`, it implies `any_port`.
    pub http: Option<String>,
    /// The session that waits. If it has reused the task, its own notice is consumed in place of the owner's.
    pub session: Option<String>,
    /// Also return as soon as the task waits for input, at a prompt that no earlier wait has consumed.
    pub until_input: bool,
}

impl Default for Wait {
    fn default() -> Self {
        Self {
            timeout: None,
            consume: true,
            pattern: None,
            offset: 0,
            stderr_offset: 0,
            port: None,
            any_port: false,
            http: None,
            session: None,
            until_input: false,
        }
    }
}

impl Wait {
    /// A wait with a time limit.
    pub fn at_most(timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..Self::default() }
    }

    pub(super) fn needs_port(&self) -> bool {
        self.port.is_some() || self.any_port || self.http.is_some()
    }

    /// The session whose notices about this task the wait consumes.
    pub(super) fn reader_of(&self, task: &Task) -> String {
        self.session.clone().filter(|session| task.reused_by.contains(session)).unwrap_or_else(|| task.session.clone())
    }
}

impl Supervisor {
    /// Returns the task's result once it is final, and consumes its notice.
    pub async fn wait(&self, id: &str) -> Result<Outcome> {
        self.wait_with(id, Wait::default()).await
    }

    /// Like [`Supervisor::wait`], with options. If time runs out the task is returned unfinished.
    ///
    /// A wait for a pattern or a port ends with the task too. [`Outcome::ready`] says whether it was met.
    pub async fn wait_with(&self, id: &str, wait: Wait) -> Result<Outcome> {
        match wait.until_input {
            true => Box::pin(self.wait_or_prompt(id, wait)).await,
            false => self.wait_for_end_or_ready(id, wait).await,
        }
    }

    pub(super) async fn wait_for_end_or_ready(&self, id: &str, wait: Wait) -> Result<Outcome> {
        if wait.pattern.is_some() || wait.needs_port() {
            return Box::pin(self.await_ready(id, wait)).await;
        }
        let timeout = wait.timeout.map(|timeout| timeout.min(Limits::MAX_DURATION));
        let found = self.look_up(id, None).await?;
        self.await_one(found, Wait { timeout, ..wait }).await
    }

    pub(super) async fn await_one(&self, mut found: Found, wait: Wait) -> Result<Outcome> {
        let began = tokio::time::Instant::now();
        let outcome = loop {
            let Some(progress) = &mut found.watcher else {
                if !found.task.status.is_final() {
                    return Err(Error::shut_down());
                }
                break self.stored_outcome(found.task).await?;
            };
            if wait.consume {
                progress.announce_reader();
            }
            let left = wait.timeout.map(|timeout| timeout.saturating_sub(began.elapsed()));
            match progress.end_within(left).await.as_deref() {
                Some(End::Final(outcome)) => break outcome.clone(),
                Some(End::Left(_)) => return Err(Error::shut_down()),
                Some(End::Refused(_)) => return Err(Error::unknown_task(&found.task.id)),
                // Time is up, or the registry was restarted.
                None => found = self.find_again(&found.task.id).await?,
            }
            if let Some(progress) =
                found.watcher.as_ref().filter(|_| wait.timeout.is_some_and(|t| began.elapsed() >= t))
            {
                return Ok(match found.task.pool {
                    Some(_) => self.unfinished_on_node(found.task).await,
                    None => self.unfinished_outcome(found.task, progress.now().record.config.notice_chars).await,
                });
            }
        };
        if wait.consume {
            let (id, reader) = (outcome.task.id.clone(), wait.reader_of(&outcome.task));
            // A notice too many is better than a result withheld, so a failure here is only logged.
            let _ = self.0.context.store.write(move |db| db.consume_notice(&id, &reader)).await;
        }
        Ok(outcome)
    }

    /// The text comes from the completion event, which outlasts an evicted log.
    async fn stored_outcome(&self, task: Task) -> Result<Outcome> {
        let id = task.id.clone();
        let event = self.0.context.store.read(move |db| db.completion(&id)).await?;
        let outcome = event.and_then(Event::into_outcome).ok_or_else(|| Error::unknown_task(&task.id))?;
        Ok(Outcome { task, ..outcome })
    }

    pub(super) async fn unfinished_outcome(&self, mut task: Task, notice_chars: u32) -> Outcome {
        self.measure(std::slice::from_mut(&mut task)).await;
        let redactor = self.context().redactor_for(&task).await;
        let Excerpt { text, cut } = LogFile::excerpt_of(&task, notice_chars, &redactor).await;
        Outcome::new(task, text, cut)
    }
}
