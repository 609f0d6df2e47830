//! More than one machine: pools of daemons on NATS JetStream.
//!
//! A submitter keeps an ordinary record of a pooled task, and the worker that claims it runs an ordinary task of its
//! own. This module keeps the two in step. `wire` defines the protocol.

mod admin;
mod claims;
pub mod connection;
mod directory;
mod join;
mod journal;
mod metrics;
mod node;
mod queries;
mod queue;
mod receive;
mod remote_monitor;
mod reports;
mod retry;
mod rpc;
mod send;
mod state;
pub mod streams;
mod submitter;
mod wire;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use taskward::{Builder, Result, Supervisor};
use taskward_actors::pool::{self, Pools};

use self::metrics::Metrics;
pub use self::node::{Drain, Node, NodeList};
use self::state::Fleet;
use crate::config::fleet::Settings;
use crate::home::Home;
use crate::meter::Meter;

const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// A daemon's fleet, or why it has none. Local tasks work either way.
#[derive(Clone)]
pub struct Membership {
    fleet: Result<Arc<Fleet>>,
    is_worker: bool,
}

impl Membership {
    /// Begins to connect in the background, if there are settings.
    pub fn new(settings: Option<&Settings>, home: &Home, meter: &Arc<Meter>) -> Self {
        let Some(settings) = settings else { return Self { fleet: Err(pool::no_fleet()), is_worker: false } };
        let fleet = Fleet::open(settings, home, Metrics::register(meter.clone())).map_err(|error| {
            tracing::warn!("the fleet is disabled: {error:#}");
            connection::unreachable(format!("the [fleet] of this daemon is disabled: {error:#}"))
        });
        Self { fleet: fleet.map(Arc::new), is_worker: !settings.pools.is_empty() }
    }

    pub fn fleet(&self) -> Result<&Fleet> {
        self.fleet.as_deref().map_err(Clone::clone)
    }

    /// Gives the supervisor its pools and, on a worker, the delivery that reports to submitters.
    pub fn equip(&self, builder: Builder) -> Builder {
        let builder = builder.pools(self.fleet.clone().map(|fleet| fleet as Arc<dyn Pools>));
        if self.is_worker { builder.destination(reports::destination(&self.fleet)) } else { builder }
    }

    /// Starts the fleet's background work, which runs until the runtime ends. Call it before serving any client.
    pub async fn start(&self, supervisor: &Supervisor) {
        let Ok(fleet) = &self.fleet else { return };
        let _ = fleet.supervisor.set(supervisor.clone());
        if let Err(error) = fleet.clear_finished_claim().await {
            tracing::warn!("{error}");
        }
        tokio::spawn(fleet.clone().run());
    }

    /// Sends what is still buffered, so that NATS does not redeliver messages that were acknowledged.
    pub async fn leave(&self) {
        if let Ok(Fleet { nats, .. }) = self.fleet() {
            let flush =
                async { nats.client().await.flush().await.map_err(|error| connection::unreachable(error.to_string())) };
            let _ = tokio::time::timeout(FLUSH_TIMEOUT, nats.attempt("flush", flush)).await;
        }
    }
}
