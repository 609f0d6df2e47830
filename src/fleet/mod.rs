//! More than one machine: pools of daemons on NATS JetStream.
//!
//! A submitter keeps an ordinary record of a pooled task, and the worker that claims it runs an ordinary task of its
//! own. All that is here carries news between those two. `wire` has the protocol.

mod answer;
mod ask;
mod claims;
mod intake;
mod join;
mod journal;
pub mod link;
mod lookout;
mod mail;
mod metrics;
mod node;
mod reports;
mod roster;
pub mod streams;
mod submit;
mod wire;

use std::sync::Arc;

use taskward::{Builder, Result, Supervisor};
use taskward_actors::pool::{self, Pools};
use tokio::sync::{Mutex, Notify, SetOnce, watch};

use self::journal::Journal;
use self::link::Link;
use self::metrics::Metrics;
pub use self::node::{Drain, Node, NodeList};
use crate::config::fleet::Settings;
use crate::home::Home;
use crate::meter::Meter;

/// The session in which a worker runs what it takes, and whose limits therefore bound that.
const SESSION: &str = "fleet";

/// This daemon as a node.
pub struct Fleet {
    node: String,
    settings: Settings,
    link: Link,
    /// The supervisor needs the fleet to be built, so it comes later.
    supervisor: SetOnce<Supervisor>,
    /// How the last attempt to join went. `None` while one is under way.
    joined: watch::Sender<Option<Result<()>>>,
    drained: watch::Sender<bool>,
    /// Held while a request is taken, so that neither a stop nor a drain comes in the middle.
    taking: Mutex<()>,
    journal: Journal,
    /// Wakes the lookout, which sleeps while no task is out.
    lookout: Notify,
    metrics: Metrics,
}

/// A daemon's fleet, or why it has none. Local tasks go on either way.
#[derive(Clone)]
pub struct Membership {
    fleet: Result<Arc<Fleet>>,
    is_worker: bool,
}

impl Membership {
    /// With no settings this does nothing. With them it begins to connect, and does not wait for that.
    pub fn new(settings: Option<&Settings>, home: &Home, meter: &Arc<Meter>) -> Self {
        let Some(settings) = settings else { return Self { fleet: Err(pool::no_fleet()), is_worker: false } };
        let fleet = Fleet::open(settings, home, Metrics::register(meter.clone())).map_err(|error| {
            tracing::warn!("the fleet is disabled: {error:#}");
            link::unreachable(format!("the [fleet] of this daemon is disabled: {error:#}"))
        });
        Self { fleet: fleet.map(Arc::new), is_worker: !settings.pools.is_empty() }
    }

    pub fn fleet(&self) -> Result<&Fleet> {
        self.fleet.as_deref().map_err(Clone::clone)
    }

    pub fn equip(&self, builder: Builder) -> Builder {
        let builder = builder.pools(self.fleet.clone().map(|fleet| fleet as Arc<dyn Pools>));
        if self.is_worker { builder.destination(reports::destination(&self.fleet)) } else { builder }
    }

    /// Call it before any client is served. The fleet's work then goes on until the runtime ends.
    pub async fn start(&self, supervisor: &Supervisor) {
        let Ok(fleet) = &self.fleet else { return };
        let _ = fleet.supervisor.set(supervisor.clone());
        if let Err(error) = fleet.clear_finished_taking().await {
            tracing::warn!("{error}");
        }
        tokio::spawn(fleet.clone().run());
    }

    /// Sends what is still buffered, acknowledgements above all, so that nothing waits to be given out again.
    pub async fn leave(&self) {
        if let Ok(Fleet { link, .. }) = self.fleet() {
            let flush =
                async { link.client().await.flush().await.map_err(|error| link::unreachable(error.to_string())) };
            let _ = tokio::time::timeout(std::time::Duration::from_secs(1), link.attempt("flush", flush)).await;
        }
    }
}

impl Fleet {
    fn open(settings: &Settings, home: &Home, metrics: Metrics) -> anyhow::Result<Self> {
        let node = settings.node()?;
        let options = link::options(&settings.access, home.config_folder())?;
        Ok(Self {
            link: Link::open(options, &settings.access.servers, &node),
            node,
            settings: settings.clone(),
            supervisor: SetOnce::new(),
            joined: watch::Sender::new(None),
            drained: watch::Sender::new(false),
            taking: Mutex::new(()),
            journal: Journal(home.taking_file()),
            lookout: Notify::new(),
            metrics,
        })
    }

    pub fn name(&self) -> &str {
        &self.node
    }

    async fn supervisor(&self) -> &Supervisor {
        self.supervisor.wait().await
    }
}
