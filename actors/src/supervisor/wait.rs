use std::time::Duration;

use super::Supervisor;
use crate::feed::End;
use crate::log::{Excerpt, LogFile};
use crate::model::{Error, ErrorCode, Limits, Outcome, Result, Task};
use crate::registry::{Message, Watched};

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
    pub port: Option<u16>,
}

impl Default for Wait {
    fn default() -> Self {
        Self { timeout: None, consume: true, pattern: None, offset: 0, stderr_offset: 0, port: None }
    }
}

impl Wait {
    /// A wait with a time limit.
    pub fn at_most(timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..Self::default() }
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
        if wait.pattern.is_some() || wait.port.is_some() {
            return Box::pin(self.await_ready(id, wait)).await;
        }
        let timeout = wait.timeout.map(|timeout| timeout.min(Limits::MAX_DURATION));
        let watched = self.ask(|reply| Message::Await(id.to_owned(), reply)).await?;
        self.await_one(watched, Wait { timeout, ..wait }).await
    }

    pub(super) async fn await_one(&self, mut watched: Watched, wait: Wait) -> Result<Outcome> {
        let began = tokio::time::Instant::now();
        let outcome = loop {
            let Some(progress) = &mut watched.progress else { break self.stored_outcome(watched.task).await? };
            if wait.consume {
                progress.announce_reader();
            }
            let left = wait.timeout.map(|timeout| timeout.saturating_sub(began.elapsed()));
            match progress.end_within(left).await.as_deref() {
                Some(End::Final(outcome)) => break outcome.clone(),
                Some(End::Left(_)) => return Err(Error::shut_down()),
                // Time is up, or the registry was restarted.
                None => watched = self.watch_again(&watched.task.id).await?,
            }
            if let Some(progress) =
                watched.progress.as_ref().filter(|_| wait.timeout.is_some_and(|t| began.elapsed() >= t))
            {
                return Ok(match watched.task.pool {
                    Some(_) => self.unfinished_on_node(watched.task).await,
                    None => unfinished_outcome(watched.task, progress.notice_chars).await,
                });
            }
        };
        if wait.consume {
            let id = outcome.task.id.clone();
            // A notice too many is better than a result withheld, so a failure here is only logged.
            let _ = self.0.context.store.briefly().write(move |db| db.consume_notice(&id)).await;
        }
        Ok(outcome)
    }

    /// Outwaits a registry that is being restarted.
    pub(super) async fn watch_again(&self, id: &str) -> Result<Watched> {
        let mut running = self.0.running.clone();
        loop {
            running.mark_unchanged();
            match self.watch(id).await {
                Err(error) if error.code == ErrorCode::Closed && running.changed().await.is_ok() => {}
                // A shutdown has just let go of it.
                Ok(Watched { task, progress: None }) if !task.status.is_final() => return Err(Error::shut_down()),
                watched => return watched,
            }
        }
    }

    pub(super) async fn await_all(&self, tasks: Vec<Watched>, consume_for: Option<&str>) -> Result<Vec<Task>> {
        let (mut ended, mut silent) = (Vec::with_capacity(tasks.len()), Vec::new());
        for mut watched in tasks {
            // Unlike a wait, a stop has done its work by then, and should not hang on a full disk or a silent node.
            if let Some(progress) = &mut watched.progress
                && let Some(now) =
                    progress.until(|now| now.end.is_some() || now.unstored.is_some() || now.unreachable).await
                && now.end.is_none()
            {
                now.unstored.map_or(Ok(()), Err)?;
                silent.push(watched);
                continue;
            }
            let consume = consume_for == Some(watched.task.session.as_str());
            ended.push(self.await_one(watched, Wait { consume, ..Wait::default() }).await?.task);
        }
        if !silent.is_empty() {
            ended.extend(Box::pin(self.await_all(super::pooled::last_chance(silent).await?, consume_for)).await?);
        }
        Ok(ended)
    }

    /// The text comes from the completion event, which outlasts an evicted log.
    async fn stored_outcome(&self, task: Task) -> Result<Outcome> {
        let id = task.id.clone();
        let event = self.0.context.store.briefly().read(move |db| db.completion(&id)).await?;
        let event = event.ok_or_else(|| Error::unknown_task(&task.id))?;
        Ok(Outcome { untold: event.untold, ..Outcome::new(task, event.output, event.output_cut) })
    }
}

pub(super) async fn unfinished_outcome(task: Task, notice_chars: u32) -> Outcome {
    let Excerpt { text, cut } = LogFile::excerpt_of(&task, notice_chars).await;
    Outcome::new(task, text, cut)
}
