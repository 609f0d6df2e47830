//! The handle that a host holds. Each file adds one group of its calls.

mod answer;
mod builder;
mod input;
mod node_log;
mod notices;
mod pooled;
mod read;
mod ready;
mod sessions;
mod start;
mod survey;
mod wait;

use std::sync::{Arc, Weak};

pub use builder::Builder;
pub use notices::Inbox;
use ractor::ActorRef;
pub use read::LogReader;
pub use start::Attached;
use tokio::sync::watch;
pub use wait::Wait;

use crate::context::Context;
use crate::job::{Reply, ask};
use crate::model::{CleanFilter, ListQuery, Result, Signal, Task, TaskList};
use crate::pool::Call;
use crate::registry::{self, Scope, Shutdown, Watched};
use crate::root::{self, Running};

/// Runs commands in the background, within limits, and says how each ended.
///
/// The handle is cheap to clone. Dropping the last one shuts the supervisor down in the background, which stops
/// every task that does not `survive`.
///
/// Where a call takes an `id`, any unique prefix of one will do. A call that is dropped midway has taken effect
/// wholly or not at all, and dropping a wait never stops a task.
#[derive(Clone)]
pub struct Supervisor(Arc<Shared>);

struct Shared {
    context: Arc<Context>,
    root: ActorRef<root::Message>,
    /// Replaced when the registry is restarted, and closed once the shutdown is complete.
    running: watch::Receiver<Running>,
    is_owner: bool,
}

/// The way to a handle for code that the supervisor itself owns. Such a handle does not keep it from shutting down.
pub struct WeakSupervisor {
    context: Weak<Context>,
    root: ActorRef<root::Message>,
    running: watch::Receiver<Running>,
}

impl WeakSupervisor {
    pub fn upgrade(&self) -> Option<Supervisor> {
        let (context, root, running) = (self.context.upgrade()?, self.root.clone(), self.running.clone());
        Some(Supervisor(Arc::new(Shared { context, root, running, is_owner: false })))
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if self.is_owner {
            let _ = self.root.send_message(root::Message::Shutdown(Shutdown::KeepSurvivors));
        }
    }
}

impl std::fmt::Debug for Supervisor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Supervisor").field(&self.0.context.folder.root()).finish()
    }
}

impl Supervisor {
    /// With no settings, a supervisor uses a temporary folder and the direct launcher.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn context(&self) -> &Context {
        &self.0.context
    }

    pub(crate) async fn ask<T>(&self, message: impl FnOnce(Reply<T>) -> registry::Message) -> Result<T> {
        let registry = self.0.running.borrow().registry.clone();
        ask(&registry, message).await
    }

    async fn watch(&self, id: &str) -> Result<Watched> {
        self.ask(|reply| registry::Message::Find { reference: id.to_owned(), session: None, reply }).await
    }

    /// The task with this id.
    pub async fn task(&self, id: &str) -> Result<Task> {
        Ok(self.watch(id).await?.task)
    }

    /// The task with this id, or else the newest with this name in `session`, or else the one with this prefix.
    pub async fn find(&self, id_or_name: &str, session: &str) -> Result<Task> {
        let (reference, session) = (id_or_name.to_owned(), Some(session.to_owned()));
        Ok(self.ask(|reply| registry::Message::Find { reference, session, reply }).await?.task)
    }

    /// A page of tasks, newest first.
    pub async fn list(&self, query: ListQuery) -> Result<TaskList> {
        self.ask(|reply| registry::Message::List(query, reply)).await
    }

    /// Stops a task and returns it once it is final. Stopping a final task changes nothing.
    pub async fn stop(&self, id: &str) -> Result<Task> {
        let id = self.task(id).await?.id;
        self.stop_tasks(Scope::Task(id.clone()), None)
            .await?
            .pop()
            .ok_or_else(|| crate::model::Error::unknown_task(&id))
    }

    /// Stops every task in `scope`, and returns them once all are final.
    ///
    /// The stop is recorded first, so the next supervisor finishes it if this one dies. The notices of tasks in the
    /// session `consume_for` are consumed, for a caller that shows that session the result itself.
    pub async fn stop_tasks(&self, scope: Scope, consume_for: Option<&str>) -> Result<Vec<Task>> {
        let reader = consume_for.map(str::to_owned);
        let stopping = self.ask(|reply| registry::Message::Stop { scope, reader, reply }).await?;
        self.await_all(stopping, consume_for).await
    }

    /// Gives an unfinished task a new timeout, counted from its start. One that has passed stops it now.
    pub async fn extend(&self, id: &str, timeout_secs: u64) -> Result<Task> {
        match self.task(id).await? {
            task if task.is_on_pool() => self.change_on_node(task, Call::Extend(timeout_secs)).await,
            task => self.ask(|reply| registry::Message::Extend(task.id, timeout_secs, reply)).await,
        }
    }

    /// Sends a signal to a running task's process group.
    pub async fn signal(&self, id: &str, signal: Signal) -> Result<Task> {
        match self.task(id).await? {
            task if task.is_on_pool() => self.change_on_node(task, Call::Signal(signal)).await,
            task => self.ask(|reply| registry::Message::Signal(task.id, signal, reply)).await,
        }
    }

    /// Removes a final task with its log and events, and returns it as it was.
    pub async fn remove(&self, id: &str) -> Result<Task> {
        let id = self.task(id).await?.id;
        self.ask(|reply| registry::Message::Remove(id, reply)).await
    }

    /// Removes final tasks with their logs and events. Returns how many.
    pub async fn clean(&self, filter: CleanFilter) -> Result<u64> {
        let (began, mut removed) = (crate::model::Timestamp::now(), 0);
        // In batches, so that other calls get their turn.
        loop {
            match self.ask(|reply| registry::Message::Clean(filter.clone(), began, reply)).await? {
                0 => return Ok(removed),
                batch => removed += batch,
            }
        }
    }

    /// Stops every task that does not `survive`, lets go of the rest, and frees the folder.
    ///
    /// Later calls are refused with [`ErrorCode::Closed`](crate::model::ErrorCode::Closed). A second shutdown only
    /// waits for the first.
    pub async fn shutdown(&self) {
        self.shutdown_with(Shutdown::KeepSurvivors).await;
    }

    /// Like [`Supervisor::shutdown`], with a choice of what becomes of the tasks.
    pub async fn shutdown_with(&self, how: Shutdown) {
        let _ = self.0.root.send_message(root::Message::Shutdown(how));
        let mut running = self.0.running.clone();
        while running.changed().await.is_ok() {}
    }
}
