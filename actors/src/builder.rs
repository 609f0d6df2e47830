//! Setting up a supervisor.

use std::path::PathBuf;
use std::sync::Arc;

use crate::context::Context;
use crate::coordinator::{Connection, Coordinated, Coordinator};
use crate::delivery::{Delivery, Destination, Route};
use crate::folder::FolderLock;
use crate::launcher::{Launcher, Launchers};
use crate::metrics::Metrics;
use crate::model::{Error, Limits, Result};
use crate::pool::{Pools, no_fleet};
use crate::root;
use crate::store::Store;
use crate::supervisor::Supervisor;

/// Sets up a [`Supervisor`].
#[derive(Default)]
#[must_use]
pub struct Builder {
    folder: Option<PathBuf>,
    limits: Limits,
    launchers: Vec<(String, Arc<dyn Launcher>)>,
    destinations: Vec<Destination>,
    pools: Option<Result<Arc<dyn Pools>>>,
    connection: Connection,
    shows_secrets: bool,
}

impl Supervisor {
    /// With no settings, a supervisor uses a temporary folder and the direct launcher.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Builder {
    /// Keeps the store and the logs in this folder, so that they outlive the supervisor.
    ///
    /// The folder is created if need be, and only one supervisor can use it at a time.
    pub fn folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = Some(folder.into());
        self
    }

    /// Changes the limits from their defaults.
    pub fn limits(mut self, change: impl FnOnce(&mut Limits)) -> Self {
        change(&mut self.limits);
        self
    }

    /// False leaves secrets unmasked in results, notices and events. Default: true.
    pub fn redact(self, redact: bool) -> Self {
        Self { shows_secrets: !redact, ..self }
    }

    /// Adds a launcher of the host's own, which requests can name. The first one added is the default.
    pub fn launcher(mut self, name: impl Into<String>, launcher: impl Launcher) -> Self {
        self.launchers.push((name.into(), Arc::new(launcher)));
        self
    }

    /// Adds a coordinator, which requests can name as their `launcher`. It is never the default.
    pub fn coordinator(self, name: impl Into<String>, coordinator: impl Coordinator) -> Self {
        let connection = self.connection.clone();
        self.launcher(name, Coordinated { coordinator: Arc::new(coordinator), connection })
    }

    /// Lets requests name a `pool`, or says why they cannot.
    #[doc(hidden)]
    pub fn pools(self, pools: Result<Arc<dyn Pools>>) -> Self {
        Self { pools: Some(pools), ..self }
    }

    /// Sends each completion to `delivery`. Its place in the events is stored under `name`.
    pub fn delivery(self, name: impl Into<String>, delivery: impl Delivery) -> Self {
        self.destination(Destination::new(name, delivery))
    }

    /// Like [`Builder::delivery`], for a destination with gates of its own.
    pub fn destination(mut self, destination: Destination) -> Self {
        self.destinations.push(destination);
        self
    }

    /// Opens the folder, takes up the tasks that an earlier supervisor left in it, and starts the actors.
    ///
    /// It needs a tokio runtime with I/O and time enabled. A folder that is in use is a
    /// [`Conflict`](crate::model::ErrorCode::Conflict).
    pub async fn build(self) -> Result<Supervisor> {
        if let Some((name, rule)) = self.limits.fault() {
            return Err(Error::invalid(format!("limits: {name} {rule}")));
        }
        // Before any await, so that a recorder that is local to the caller's thread gets them.
        let metrics = Metrics::register();
        let routes = Route::all(self.destinations)?;

        let lock = FolderLock::acquire(self.folder.as_deref())?;
        let (folder, lasting) = (lock.folder.clone(), lock.is_lasting());
        let launchers = Launchers::new(&folder, self.launchers);
        let store = Store::open(lock).await?;
        let pools = self.pools.unwrap_or_else(|| Err(no_fleet()));
        let context = Context::new(self.limits, folder, lasting, store, launchers, pools, metrics);
        let context = Arc::new(Context { redact: !self.shows_secrets, ..context });
        match root::start(context.clone(), routes).await {
            Ok((root, actors)) => {
                let supervisor = Supervisor::new(context, root, actors);
                let _ = self.connection.set(supervisor.downgrade());
                Ok(supervisor)
            }
            Err(error) => {
                context.close().await;
                Err(error)
            }
        }
    }
}
