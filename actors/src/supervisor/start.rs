//! Starting tasks.

use std::time::Duration;

use super::admission::{Accepted, reuse};
use super::folder_check::check_folder;
use super::{Supervisor, Wait};
use crate::feed::{End, Watcher};
use crate::model::{Cause, CauseKind, Error, ErrorCode, Request, Result, Started, Task, hints};
use crate::registry::Scope;
use crate::task::{self, Attachment};

impl Supervisor {
    /// Starts a task, and returns once its command runs or it is queued. A refused request has no effect.
    ///
    /// With `wait_secs` the start is attached: it returns the result if the task ends in that time, and else hands
    /// the task back. Dropping an attached start cancels the task.
    pub async fn start(&self, request: Request) -> Result<Started> {
        if request.wait_secs.is_some() {
            return self.start_attached(request).await?.finish().await;
        }
        let hints = hints(&request);
        let mut started = self.admit(request, false).await?.started;
        started.hints.extend(hints);
        Ok(started)
    }

    /// Starts a task that is cancelled unless the caller stays with it, to its end or until it is handed back.
    pub async fn start_attached(&self, request: Request) -> Result<Attached> {
        let (limit, background_hints) = (request.wait_secs.map(Duration::from_secs), hints(&request));
        let (until_input, session) = (request.until_input, request.session_name().to_owned());
        let Accepted { started, watcher, attachment } = self.admit(request, true).await?;
        Ok(Attached {
            supervisor: self.clone(),
            started,
            watcher,
            limit,
            until_input,
            session,
            background_hints,
            _attachment: attachment,
        })
    }

    /// Starts a new task from the same request as this one, environment included.
    ///
    /// Its `after` is looked up afresh, so a name means the newest task that has it.
    pub async fn rerun(&self, id: &str) -> Result<Started> {
        self.start(self.request_for_rerun(id).await?).await
    }

    /// Like [`Supervisor::rerun`]. A repeat of `idempotency_key` in the task's session returns the first new task.
    pub async fn rerun_with_key(&self, id: &str, idempotency_key: &str) -> Result<Started> {
        let idempotency_key = Some(idempotency_key.to_owned());
        self.start(Request { idempotency_key, ..self.request_for_rerun(id).await? }).await
    }

    /// Stops a task, waits until all its processes are gone, and starts a new one as [`Supervisor::rerun`] does.
    ///
    /// The old task's notice is consumed. Callers that restart one running task at the same time get the same new one.
    /// The sessions that had reused it are told when the new one ends.
    pub async fn restart(&self, id: &str) -> Result<Started> {
        self.restart_as(id, None, None).await
    }

    /// Like [`Supervisor::restart`], on behalf of a session. If that is not the task's own, the owner keeps the old task's
    /// notice, and both are told when the new one ends. A repeat of `idempotency_key` returns the first new task.
    #[doc(hidden)]
    pub async fn restart_as(
        &self,
        id: &str,
        session: Option<&str>,
        idempotency_key: Option<String>,
    ) -> Result<Started> {
        let task = self.task(id).await?;
        let idempotency_key = idempotency_key.or_else(|| task.restart_key());
        // Another task may take the slot in between.
        let request = Request { idempotency_key, queue: true, ..self.request_for_rerun(&task.id).await? };
        // What would refuse the start must not cost the caller its running task.
        let request = request.checked(&self.context().limits)?;
        if request.pool.is_none() {
            check_folder(self.context(), request.folder()).await?;
        }
        let (supervisor, session) = (self.clone(), session.unwrap_or(&task.session).to_owned());
        // Apart from the caller's future, so that a caller who goes away does not leave it half done.
        let restart = tokio::spawn(async move {
            let (scope, cause) = (Scope::Task(task.id), Some(Cause::for_restart()));
            let stopped = supervisor.stop_with_cause(scope, cause, Some(&session)).await?;
            // A stopped task counts too: this call may repeat a restart that a crash cut short after its stop.
            let is_still_shared = !task.status.is_final() || task.cause == Some(CauseKind::Stop);
            let earlier = stopped.into_iter().filter(|_| is_still_shared).flat_map(|old| old.reused_by).collect();
            let restarter = (session != task.session).then_some(session);
            // The sessions are stored with the new task, so they get its notice even if it ends at once.
            let reused_by = sharing_sessions(restarter.clone(), earlier);
            let mut started = supervisor.start(Request { reused_by, ..request }).await?;
            // Another session's restart may have started it first.
            if let Some(session) = restarter.filter(|session| !started.task.reused_by.contains(session)) {
                supervisor.share(&mut started, session).await?;
            }
            Ok(started)
        });
        restart.await.map_err(|_| Error::shut_down())?
    }

    /// Adds `session` to those that have reused the task, so that it gets a notice when the task ends.
    async fn share(&self, started: &mut Started, session: String) -> Result<()> {
        if let Some(live) = self.live(&started.task.id).await?
            && let Some(joined) = reuse(live, session).await?
        {
            started.task = joined.started.task;
        }
        Ok(())
    }

    async fn request_for_rerun(&self, id: &str) -> Result<Request> {
        let Task { id, session, started_at, .. } = self.task(id).await?;
        let request = self.0.context.store.read(move |db| db.request(&id)).await?;
        let mut request = request.ok_or_else(|| ErrorCode::UnknownTask.with("the task has just been removed"))?;
        // If it started, all that it named had succeeded, and their removal since then does not undo that.
        if started_at.is_some() {
            for reference in std::mem::take(&mut request.after) {
                if !self.find(&reference, &session).await.is_err_and(|error| error.code == ErrorCode::UnknownTask) {
                    request.after.push(reference);
                }
            }
        }
        Ok(Request { idempotency_key: None, wait_secs: None, until_input: false, reuse: false, ..request })
    }
}

/// The sessions that share a restarted task. The one that restarts it is first, so the limit never leaves it out.
fn sharing_sessions(restarter: Option<String>, mut earlier: Vec<String>) -> Vec<String> {
    earlier.retain(|session| Some(session) != restarter.as_ref());
    restarter.into_iter().chain(earlier).take(task::MAX_REUSERS).collect()
}

/// A task that its caller is still attached to. Dropping this cancels the task, as nobody else knows of it.
pub struct Attached {
    supervisor: Supervisor,
    started: Started,
    watcher: Option<Watcher>,
    limit: Option<Duration>,
    until_input: bool,
    /// The caller's, which is not the task's if that was reused.
    session: String,
    /// Given only if it is handed back, as they do not concern a foreground run.
    background_hints: Vec<String>,
    _attachment: Option<Attachment>,
}

impl Attached {
    /// The task as it was started.
    pub fn started(&self) -> &Started {
        &self.started
    }

    /// Stays until the task is final, and returns its result. No notice follows.
    ///
    /// If the request's `wait_secs` run out first, or the supervisor shuts down, the task is handed back as it is.
    /// So is one that waits for input, if the request has `until_input`.
    pub async fn finish(mut self) -> Result<Started> {
        let end = match &mut self.watcher {
            Some(watcher) => tokio::select! {
                biased;
                end = watcher.end_within(self.limit) => end,
                () = self.supervisor.await_unread_prompt(&self.started.task.id, true), if self.until_input => None,
            },
            None => None,
        };
        match end.as_deref() {
            Some(End::Final(outcome)) if self._attachment.is_some() => Ok(self.started.with_outcome(outcome.clone())),
            Some(End::Left(task)) => Ok(Started { task: task.clone(), ..self.started }),
            _ => self.hand_back().await,
        }
    }

    /// Lets the task go on without its caller, who will get a notice. Returns the result if it has just ended.
    pub async fn hand_back(mut self) -> Result<Started> {
        let id = self.started.task.id.clone();
        if !self.started.reused {
            self.supervisor.ask_task(&id, task::Message::HandBack).await?;
        }
        let task = self.supervisor.task(&id).await?;
        if !task.status.is_final() {
            self.started.hints.append(&mut self.background_hints);
        }
        // The caller must learn of the task now, even if its output cannot be read.
        let look = Wait { until_input: self.until_input, session: Some(self.session), ..Wait::at_most(Duration::ZERO) };
        match self.supervisor.wait_with(&task.id, look).await {
            Ok(outcome) => Ok(self.started.with_outcome(outcome)),
            Err(_) => Ok(Started { task, ..self.started }),
        }
    }
}
