//! What the parts of a node share. Each of the other files adds the methods for its own job.

use taskward::{ErrorCode, Result, Supervisor, Task};
use tokio::sync::{Mutex, Notify, SetOnce, watch};

use super::connection::{self, Connection, REPLY_TIMEOUT, unreachable};
use super::journal::Journal;
use super::metrics::Metrics;
use super::wire::{self, Origin};
use crate::config::fleet::Settings;
use crate::home::Home;

/// The session in which a worker runs pooled tasks. Its limits are the worker's limits.
pub const SESSION: &str = "fleet";

/// This daemon as a node of a fleet.
pub struct Fleet {
    pub(super) node: String,
    pub(super) settings: Settings,
    pub(super) nats: Connection,
    /// Set later, because the supervisor is built with the fleet.
    pub(super) supervisor: SetOnce<Supervisor>,
    /// The result of the last attempt to join. `None` while one is under way.
    pub(super) joined: watch::Sender<Option<Result<()>>>,
    pub(super) drained: watch::Sender<bool>,
    /// Held from a request's claim until its task is recorded, so that no stop or drain comes in between.
    pub(super) claim_lock: Mutex<()>,
    pub(super) journal: Journal,
    /// Wakes the monitor of remote tasks, which sleeps while there are none.
    pub(super) wake_monitor: Notify,
    pub(super) metrics: Metrics,
}

impl Fleet {
    pub(super) fn open(settings: &Settings, home: &Home, metrics: Metrics) -> anyhow::Result<Self> {
        let node = settings.node()?;
        let options = connection::options(&settings.access, home.config_folder())?;
        Ok(Self {
            nats: Connection::open(options, &settings.access.servers, &node),
            node,
            settings: settings.clone(),
            supervisor: SetOnce::new(),
            joined: watch::Sender::new(None),
            drained: watch::Sender::new(false),
            claim_lock: Mutex::new(()),
            journal: Journal(home.taking_file()),
            wake_monitor: Notify::new(),
            metrics,
        })
    }

    pub fn name(&self) -> &str {
        &self.node
    }

    pub(super) async fn supervisor(&self) -> &Supervisor {
        self.supervisor.wait().await
    }

    /// The task that this worker has started for a request.
    pub(super) async fn local_task(&self, origin: &Origin) -> Result<Option<Task>> {
        self.supervisor().await.task_with_key(SESSION, &origin.to_string()).await
    }

    pub(super) fn has_joined(&self) -> bool {
        matches!(*self.joined.borrow(), Some(Ok(())))
    }

    /// Waits briefly for a join that is under way, or is about to be retried.
    pub(super) async fn await_joined(&self) -> Result<()> {
        let mut joined = self.joined.subscribe();
        let has_joined = async {
            let may_change = |last: &Option<Result<()>>| match last {
                Some(last) => last.as_ref().is_err_and(|error| error.code == ErrorCode::Unreachable),
                None => true,
            };
            let _ = tokio::time::timeout(2 * REPLY_TIMEOUT, joined.wait_for(|last| !may_change(last))).await.map(drop);
            joined.borrow().clone().unwrap_or_else(|| Err(unreachable("NATS does not answer")))
        };
        self.nats.attempt(&wire::query_subject(&self.node, &self.node), has_joined).await
    }
}
