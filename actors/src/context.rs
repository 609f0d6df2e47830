//! What all of one supervisor's actors share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::folder::Folder;
use crate::job::blocking;
use crate::keyed_locks::KeyedLocks;
use crate::launcher::Launchers;
use crate::metrics::Metrics;
use crate::model::{Limits, OsText, Result, Task, base_environment};
use crate::pool::Pools;
use crate::redact::Redactor;
use crate::store::Store;

const STARTS_IN_FLIGHT: usize = 256;
/// Each folder that does not answer holds one.
const FOLDER_CHECK_THREADS: usize = 256;

pub struct Context {
    pub limits: Limits,
    pub folder: Folder,
    /// Whether the folder outlives the supervisor.
    pub lasting: bool,
    /// Whether secrets are masked in results, notices and events.
    pub redact: bool,
    pub store: Store,
    pub launchers: Launchers,
    /// The way to other nodes, or why there is none.
    pub pools: Result<Arc<dyn Pools>>,
    pub metrics: Metrics,
    pub base_environment: BTreeMap<String, OsText>,
    pub starts: Arc<Semaphore>,
    /// By session and key. A start holds its lock from looking the key up until its own record is stored.
    pub idempotency_keys: KeyedLocks<(String, String)>,
    pub folder_checks: KeyedLocks<PathBuf>,
    pub folder_check_threads: Arc<Semaphore>,
    /// Floods take turns. With a thread at work for each, they would leave no processor free to answer a caller.
    pub bursts: Arc<Semaphore>,
    /// Ends the few jobs that outlive their actor.
    pub closed: CancellationToken,
    /// Short jobs that a shutdown waits for.
    pub cleanup_jobs: TaskTracker,
}

impl Context {
    pub fn new(
        limits: Limits,
        folder: Folder,
        lasting: bool,
        store: Store,
        launchers: Launchers,
        pools: Result<Arc<dyn Pools>>,
        metrics: Metrics,
    ) -> Self {
        let (starts, closed) = (Arc::new(Semaphore::new(STARTS_IN_FLIGHT)), CancellationToken::new());
        let bursts =
            Arc::new(Semaphore::new(std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2))));
        Self {
            limits,
            folder,
            lasting,
            redact: true,
            store,
            launchers,
            pools,
            metrics,
            base_environment: base_environment(),
            starts,
            idempotency_keys: KeyedLocks::default(),
            folder_checks: KeyedLocks::default(),
            folder_check_threads: Arc::new(Semaphore::new(FOLDER_CHECK_THREADS)),
            bursts,
            closed,
            cleanup_jobs: TaskTracker::new(),
        }
    }

    /// For a task's results and events. It masks nothing if that is switched off.
    pub async fn redactor_for(&self, task: &Task) -> Redactor {
        if self.redact { self.redactor_on_request(task).await } else { Redactor::off() }
    }

    /// For a view that was asked to mask. If the store cannot be read, only the well-known shapes are masked.
    pub async fn redactor_on_request(&self, task: &Task) -> Redactor {
        let id = task.id.clone();
        let request = self.store.read(move |db| db.request(&id)).await.ok().flatten();
        blocking(move || Redactor::for_request(&request.unwrap_or_default())).await
    }

    /// Gives back every thread, process and lock.
    pub async fn close(&self) {
        self.starts.close();
        self.closed.cancel();
        self.cleanup_jobs.close();
        self.cleanup_jobs.wait().await;
        self.launchers.close().await;
        self.store.close().await;
    }
}
