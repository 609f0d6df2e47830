//! Stopping, changing and removing tasks.

use super::Supervisor;
use super::lookup::Found;
use crate::job::Reply;
use crate::model::{Cause, CleanFilter, Error, ErrorCode, Result, Signal, Task};
use crate::pool::Call;
use crate::registry::{Message, Scope};
use crate::{janitor, task};

impl Supervisor {
    /// Stops a task and returns it once it is final. Stopping a final task changes nothing.
    pub async fn stop(&self, id: &str) -> Result<Task> {
        let id = self.task(id).await?.id;
        self.stop_tasks(Scope::Task(id.clone()), None).await?.pop().ok_or_else(|| Error::unknown_task(&id))
    }

    /// Stops every task in `scope`, and returns them once all are final.
    ///
    /// The stop is recorded first, so the next supervisor finishes it if this one dies. The notices of tasks in the
    /// session `consume_for` are consumed, for a caller that shows that session the result itself.
    pub async fn stop_tasks(&self, scope: Scope, consume_for: Option<&str>) -> Result<Vec<Task>> {
        self.stop_with_cause(scope, None, consume_for).await
    }

    pub(super) async fn stop_with_cause(
        &self,
        scope: Scope,
        cause: Option<Cause>,
        consume_for: Option<&str>,
    ) -> Result<Vec<Task>> {
        let (asked, reader) = (scope.clone(), consume_for.map(str::to_owned));
        let stopping = self.ask(|reply| Message::Stop { scope: asked, cause, reader, reply }).await?;
        let mut tasks: Vec<Found> = stopping.tasks.into_iter().map(Found::from).collect();
        if let (Scope::Task(id), true) = (scope, tasks.is_empty()) {
            tasks.push(self.look_up(&id, None).await?);
        }
        self.await_all(tasks, consume_for).await
    }

    /// Gives an unfinished task a new timeout, counted from its start. One that has passed stops it now.
    pub async fn extend(&self, id: &str, timeout_secs: u64) -> Result<Task> {
        let task = self.task(id).await?;
        if task.is_on_pool() {
            return self.change_on_node(task, Call::Extend(timeout_secs)).await;
        }
        self.context().limits.check_timeout(timeout_secs)?;
        let extend = |reply| task::Message::Extend { timeout_secs, only_if_secs: None, reply };
        let extended = self.ask_task(&task.id, extend).await?.ok_or_else(|| Error::cannot_extend(&task.id))?;
        // Only the registry knows what a queued task waits for.
        Ok(Task { waiting_for: task.waiting_for, blocked_by: task.blocked_by, ..extended })
    }

    /// Sends a signal to a running task's process group.
    pub async fn signal(&self, id: &str, signal: Signal) -> Result<Task> {
        let task = self.task(id).await?;
        if task.is_on_pool() {
            return self.change_on_node(task, Call::Signal(signal)).await;
        }
        let signalled = self.ask_task(&task.id, |reply| task::Message::Signal(signal, reply)).await?;
        signalled.ok_or_else(|| Error::nothing_to_signal(&task.id))
    }

    /// Removes a final task with its log and events, and returns it as it was.
    pub async fn remove(&self, id: &str) -> Result<Task> {
        let task = self.task(id).await?;
        if !task.status.is_final() {
            let message = format!("task {} is {}; stop it before you remove it", task.id, task.status);
            return Err(ErrorCode::Conflict.with(message));
        }
        self.ask_janitor(|reply| janitor::Message::Remove(task.id.clone(), reply)).await.map(|()| task)
    }

    /// Removes final tasks with their logs and events. Returns how many.
    ///
    /// A task whose log cannot be removed is passed over, and tried again later.
    pub async fn clean(&self, filter: CleanFilter) -> Result<u64> {
        if let Some(status) = filter.status.filter(|status| !status.is_final()) {
            return Err(Error::invalid(format!("status: a {status} task cannot be removed; stop it first")));
        }
        self.ask_janitor(|reply| janitor::Message::Clean(filter, reply)).await
    }

    /// Asks the actor of the task with this whole id. `None` if the task has ended.
    pub(crate) async fn ask_task<T>(
        &self,
        id: &str,
        message: impl FnOnce(Reply<T>) -> task::Message,
    ) -> Result<Option<T>> {
        let answer = match self.live(id).await? {
            Some(live) => live.actor.ask(message).await,
            None => None,
        };
        if answer.is_none() && !self.task(id).await?.status.is_final() {
            // An actor also ends when a shutdown lets go of its task.
            self.query(crate::registry::Query::CheckOpen).await?;
        }
        answer.transpose()
    }

    pub(super) async fn ask_janitor<T>(&self, message: impl FnOnce(Reply<T>) -> janitor::Message) -> Result<T> {
        self.ask(|reply| Message::Janitor(message(reply))).await
    }
}
