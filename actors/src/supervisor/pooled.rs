//! The calls about a pooled task that go to its node, and those by which the program's fleet keeps the records.

use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;

use super::{Supervisor, Wait};
use crate::feed::Watcher;
use crate::log::{Output, View};
use crate::model::{ErrorCode, Outcome, Request, Result, Started, Status, Task, TaskId};
use crate::pool::{Answer, Call, News, NodeReport};
use crate::registry::{Message, Query, Scope};
use crate::task;

/// How long a start waits for its request to reach the queue.
const CONFIRMATION: Duration = Duration::from_secs(5);
/// The longest that one call waits on a node, so that one whose caller has gone does not stay there.
pub(super) const ROUND: Duration = Duration::from_secs(20);
/// The pause before a node that did not answer is called again.
pub(super) const PAUSE: Duration = Duration::from_millis(500);
/// How long past its timeout a wait gives a node.
const LAST_LOOK: Duration = Duration::from_secs(3);

#[doc(hidden)]
impl Supervisor {
    /// Applies news of a pooled task, and returns once it is stored. News of a final or unknown task is passed over.
    pub async fn apply_news(&self, id: &str, news: News) -> Result<()> {
        let answer = match self.live(id).await? {
            Some(live) => live.actor.ask(|reply| task::Message::News(Box::new(news), reply)).await,
            None => None,
        };
        match answer {
            Some(answer) => answer,
            // If a shutdown has let go of the task, the news must come again, to the next supervisor.
            None => self.query(Query::CheckOpen).await,
        }
    }

    /// The unfinished tasks that were given to a pool, each with whether its request is known to be sent.
    pub async fn pooled_tasks(&self) -> Result<Vec<(Task, bool)>> {
        let tasks = self.query(Query::PooledTasks).await?;
        Ok(tasks.into_iter().map(|live| (live.task, live.watcher.now().record.relay.sent)).collect())
    }

    /// Whether a task of this session would start at once.
    pub async fn has_slot(&self, session: &str) -> Result<bool> {
        self.ask(|reply| Message::HasSlot { session: session.into(), wait: false, reply }).await
    }

    /// Returns once a task of this session would start at once.
    pub async fn await_slot(&self, session: &str) -> Result<()> {
        self.ask(|reply| Message::HasSlot { session: session.into(), wait: true, reply }).await.map(drop)
    }

    /// The task that was started with this idempotency key.
    pub async fn task_with_key(&self, session: &str, key: &str) -> Result<Option<Task>> {
        let (session, key) = (session.to_owned(), key.to_owned());
        match self.0.context.store.read(move |db| db.task_by_key(&session, &key)).await? {
            Some(task) if !task.status.is_final() => self.task(&task.id).await.map(Some),
            found => Ok(found),
        }
    }

    /// Like [`Supervisor::stop_tasks`], but returns once the stop is recorded.
    pub async fn begin_stop(&self, scope: Scope) -> Result<()> {
        let stopping = self.ask(|reply| Message::Stop { scope, cause: None, reader: None, reply }).await?;
        // The tasks are stopped even if the store refuses.
        let _ = stopping.recorded.await;
        Ok(())
    }
}

impl Supervisor {
    /// A repeated start is never refused here, as its task has been accepted already.
    pub(super) async fn check_pool(&self, pool: &str, request: &Request) -> Result<Vec<String>> {
        let admitted = match &self.0.context.pools {
            Ok(pools) => pools.admit(pool, request).await,
            Err(none) => Err(none.code.with(format!("pool: {none}"))),
        };
        match (admitted, &request.idempotency_key) {
            (Err(_), Some(key)) if self.task_with_key(request.session_name(), key).await?.is_some() => Ok(vec![]),
            (admitted, _) => admitted,
        }
    }

    /// The task is recorded, so it is accepted whatever comes of this.
    pub(super) async fn await_sending(&self, started: &mut Started, watcher: Option<&mut Watcher>) {
        let Some(progress) = watcher.filter(|_| started.task.waiting_for.is_empty()) else { return };
        if tokio::time::timeout(CONFIRMATION, progress.until(|now| now.record.relay.sent || now.end.is_some()))
            .await
            .is_err()
        {
            started
                .hints
                .push("NATS has not confirmed the request. It is recorded here, and is sent until it does".into());
        }
        if let Ok(task) = self.task(&started.task.id).await {
            started.task = task;
        }
    }

    /// The answer, with its task as this supervisor knows it.
    pub(super) async fn call_node(&self, task: &Task, call: Call) -> Result<(Answer, Bytes)> {
        let Some(node) = &task.node else {
            let state = if task.status.is_final() {
                "never reached a node"
            } else {
                "waits for a node; try again once it runs"
            };
            return Err(ErrorCode::Conflict.with(format!("task {} {state}", task.id)));
        };
        let pools = self.0.context.pools.as_ref().map_err(Clone::clone)?;
        let (mut answer, bytes) = pools.call(node, task, call).await?;
        if !task.status.is_final() {
            let _ = self
                .apply_news(&task.id, News::From(node.clone(), NodeReport::Seen(Box::new(answer.outcome.task.clone()))))
                .await;
        }
        let (usage, ports) = (answer.outcome.task.usage, std::mem::take(&mut answer.outcome.task.ports));
        answer.outcome.task = Task { usage, ports, ..task.clone().merged(answer.outcome.task) };
        Ok((answer, bytes))
    }

    /// A change to a running task. The result is the submitter's to tell, so the task that is returned is never final.
    pub(super) async fn change_on_node(&self, task: Task, call: Call) -> Result<Task> {
        let theirs = self.call_node(&task, call).await?.0.outcome.task;
        Ok(task.running_as(theirs))
    }

    pub(super) async fn output_on_node(&self, task: Task, view: View) -> Result<Output> {
        let status = task.status;
        if task.started_at.is_none() {
            view.check(0)?;
            return Ok(Output::of(&task));
        }
        let view = self.call_node(&task, Call::Output(view)).await?.0.view;
        let view = view.ok_or_else(|| ErrorCode::Conflict.with("the node's answer has no view"))?;
        Ok(Output { status, ..view })
    }

    /// With no output if its node cannot be heard.
    pub(super) async fn unfinished_on_node(&self, task: Task) -> Outcome {
        if task.status == Status::Running
            && !task.unreachable
            && let Ok(Ok((answer, _))) = tokio::time::timeout(LAST_LOOK, self.call_node(&task, Call::Look)).await
        {
            let Outcome { task: theirs, output, output_cut, .. } = answer.outcome;
            let (usage, ports) = (theirs.usage, theirs.ports.clone());
            return Outcome::new(Task { usage, ports, ..task.running_as(theirs) }, output, output_cut);
        }
        let output_cut = Some(task.bytes).filter(|&bytes| bytes > 0);
        Outcome::new(task, String::new(), output_cut)
    }

    /// The log is searched, and the port tried, on the task's node.
    pub(super) async fn await_ready_on_node(&self, id: &TaskId, wait: Wait, deadline: Instant) -> Result<Outcome> {
        let Wait { consume, session, pattern, offset, stderr_offset, port, any_port, http, .. } = wait;
        let theirs = loop {
            let (found, left) = (self.find_again(id).await?, deadline.saturating_duration_since(Instant::now()));
            if found.task.started_at.is_none() {
                let Some(mut progress) = found.watcher.filter(|_| !left.is_zero()) else {
                    break None;
                };
                let _ = tokio::time::timeout(left, progress.until(|now| now.has_started() || now.end.is_some())).await;
                continue;
            }
            let call = Call::Ready {
                timeout: left.min(ROUND),
                pattern: pattern.clone(),
                offset,
                stderr_offset,
                port,
                any_port,
                http: http.clone(),
            };
            match tokio::time::timeout(left + LAST_LOOK, self.call_node(&found.task, call)).await {
                Ok(Ok((Answer { outcome, .. }, _))) => {
                    // The first release passes over the fields that it does not know, and names no port.
                    if (any_port || http.is_some()) && outcome.ready != Some(false) && outcome.port.is_none() {
                        let advice = "upgrade it, or wait for a port by its number";
                        return Err(ErrorCode::Conflict
                            .with(format!("the task's node knows neither `http` nor port `any`; {advice}")));
                    }
                    if outcome.ready == Some(true) || outcome.task.status.is_final() || left <= ROUND {
                        break Some(outcome);
                    }
                }
                Ok(Err(error)) if error.code != ErrorCode::Unreachable => return Err(error),
                Ok(Err(_)) | Err(_) => match found.watcher.filter(|_| Instant::now() < deadline) {
                    Some(mut progress) => drop(progress.end_within(Some(PAUSE.min(left))).await),
                    None => break None,
                },
            }
        };
        // The result of a task that has ended there is on its way.
        let left = deadline.saturating_duration_since(Instant::now()).max(LAST_LOOK);
        let has_ended = theirs.as_ref().is_some_and(|theirs| theirs.task.status.is_final());
        let rest = Wait { consume, session, ..Wait::at_most(if has_ended { left } else { Duration::ZERO }) };
        let own = Outcome { ready: Some(false), ..self.await_one(self.find_again(id).await?, rest).await? };
        let Some(Outcome { ready, matched, port, listener, .. }) = theirs else { return Ok(own) };
        Ok(Outcome { ready: Some(ready == Some(true)), matched, port, listener, ..own })
    }
}
