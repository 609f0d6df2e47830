//! The handle that a host holds. Each file adds one group of its calls.

mod admission;
mod answer;
mod control;
mod folder_check;
mod handle;
mod input;
mod lookup;
mod measure;
mod node_log;
mod node_views;
mod notices;
mod overview;
mod pooled;
mod ports;
mod prompts;
mod read;
mod ready;
mod sessions;
mod start;
mod stopped;
mod views;
mod wait;

use std::sync::{Arc, Weak};

pub use handle::TaskHandle;
pub use notices::Inbox;
use ractor::ActorRef;
pub use read::LogReader;
pub use start::Attached;
use tokio::sync::watch;
pub use wait::Wait;

use crate::context::Context;
use crate::job::{Reply, ask};
use crate::model::Result;
use crate::registry::{self, Query, Shutdown};
use crate::root::{self, Actors};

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
    actors: watch::Receiver<Actors>,
    is_owner: bool,
}

/// The way to a handle for code that the supervisor itself owns. Such a handle does not keep it from shutting down.
pub struct WeakSupervisor {
    context: Weak<Context>,
    root: ActorRef<root::Message>,
    actors: watch::Receiver<Actors>,
}

impl WeakSupervisor {
    pub fn upgrade(&self) -> Option<Supervisor> {
        let (context, root, actors) = (self.context.upgrade()?, self.root.clone(), self.actors.clone());
        Some(Supervisor(Arc::new(Shared { context, root, actors, is_owner: false })))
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
    pub(crate) fn new(context: Arc<Context>, root: ActorRef<root::Message>, actors: watch::Receiver<Actors>) -> Self {
        Self(Arc::new(Shared { context, root, actors, is_owner: true }))
    }

    pub(crate) fn downgrade(&self) -> WeakSupervisor {
        WeakSupervisor {
            context: Arc::downgrade(&self.0.context),
            root: self.0.root.clone(),
            actors: self.0.actors.clone(),
        }
    }

    pub(crate) fn context(&self) -> &Context {
        &self.0.context
    }

    async fn ask<T>(&self, message: impl FnOnce(Reply<T>) -> registry::Message) -> Result<T> {
        let registry = self.0.actors.borrow().registry.clone();
        ask(&registry, message).await
    }

    async fn query<T>(&self, query: impl FnOnce(Reply<T>) -> Query) -> Result<T> {
        self.ask(|reply| registry::Message::Query(query(reply))).await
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
        let mut actors = self.0.actors.clone();
        while actors.changed().await.is_ok() {}
    }
}
