//! A destination as the supervisor runs it. It outlasts its actor, so a restart forgets no error and no count.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::watch;
use tokio::time::Instant;

use super::{Delivery, DeliveryError, DeliveryState, DeliveryStatus, DeliveryTrial, Destination, Gates};
use crate::job::{backoff, panic_message};
use crate::metrics::DeliveryMetrics;
use crate::model::{Error, Event, EventKind, Result, Timestamp, text};
use crate::store::Published;

const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_ASKED_PAUSE: Duration = Duration::from_secs(3600);

pub struct Route {
    pub name: String,
    delivery: Result<Arc<dyn Delivery>, String>,
    gates: Gates,
    pub enabled: bool,
    hears_all: bool,
    give_up_after: Duration,
    health: watch::Sender<Health>,
    metrics: DeliveryMetrics,
}

struct Health {
    status: DeliveryStatus,
    /// How often in a row the event at the cursor has failed, and since when.
    streak: Option<(u32, Instant)>,
}

impl Route {
    pub fn all(destinations: Vec<Destination>) -> Result<Vec<Arc<Self>>> {
        let mut routes: Vec<Arc<Self>> = Vec::new();
        for Destination { name, delivery, gates, enabled, hears_all, give_up_after } in destinations {
            if name.is_empty() || routes.iter().any(|route| route.name == name) {
                return Err(Error::invalid(format!("delivery: each needs a name of its own, and {name:?} is not one")));
            }
            let last_error = if enabled { delivery.as_ref().err().cloned() } else { Some("switched off".into()) };
            if let (true, Err(reason)) = (enabled, &delivery) {
                tracing::warn!("delivery {name:?} is disabled: {reason}");
            }
            let state = if last_error.is_some() { DeliveryState::Disabled } else { DeliveryState::Idle };
            let status = DeliveryStatus {
                name: name.clone(),
                state,
                backlog: 0,
                delivered: 0,
                given_up: 0,
                last_error,
                last_error_at: None,
            };
            let (health, metrics) =
                (watch::Sender::new(Health { status, streak: None }), DeliveryMetrics::register(&name));
            routes.push(Arc::new(Self { name, delivery, gates, enabled, hears_all, give_up_after, health, metrics }));
        }
        Ok(routes)
    }

    pub fn status(&self) -> DeliveryStatus {
        self.health.borrow().status.clone()
    }

    /// Completes at the first change of its status after this call.
    pub fn changed(&self) -> impl Future<Output = ()> + use<> {
        let mut health = self.health.subscribe();
        async move { drop(health.changed().await) }
    }

    pub fn is_disabled(&self) -> bool {
        self.health.borrow().status.state == DeliveryState::Disabled
    }

    pub fn wants(&self, published: &Published) -> bool {
        let Published { event, pushed, .. } = published;
        if self.hears_all { self.gates.admit_session(event) } else { *pushed && self.gates.pass(event) }
    }

    /// Changes the backlog, and with it the state.
    pub fn count_backlog(&self, change: impl FnOnce(u64) -> u64) {
        self.health.send_modify(|Health { status, streak }| {
            status.backlog = change(status.backlog);
            self.metrics.backlog.set(status.backlog as f64);
            status.state = match (status.state, status.backlog) {
                (DeliveryState::Disabled, _) => DeliveryState::Disabled,
                (_, 0) => DeliveryState::Idle,
                _ if streak.is_some() => DeliveryState::Retrying,
                _ => DeliveryState::Sending,
            };
        });
    }

    /// Returns once it is not worth waiting for.
    pub async fn in_trouble(&self) {
        let is_in_trouble =
            |health: &Health| matches!(health.status.state, DeliveryState::Retrying | DeliveryState::Disabled);
        let _ = self.health.subscribe().wait_for(is_in_trouble).await;
    }

    fn note_error(&self, error: &str) {
        let error = text::abridged(error, 500);
        self.metrics.failed.increment(1);
        self.health.send_modify(|Health { status, streak }| {
            if streak.is_none() {
                tracing::warn!("delivery {:?} failed: {error}", self.name);
            }
            let (failures, since) = streak.unwrap_or((0, Instant::now()));
            *streak = Some((failures + 1, since));
            (status.last_error, status.last_error_at) = (Some(error), Some(Timestamp::now()));
        });
        self.count_backlog(|backlog| backlog);
    }

    /// Notes a failure, and returns how long to wait before the next attempt.
    pub fn pause_after(&self, error: &str) -> Duration {
        self.note_error(error);
        backoff(self.health.borrow().streak.map_or(1, |(failures, _)| failures), LONGEST_PAUSE)
    }

    fn finish_event(&self, change: impl FnOnce(&mut DeliveryStatus)) {
        self.health.send_modify(|health| {
            health.streak = None;
            change(&mut health.status);
        });
        self.count_backlog(|backlog| backlog.saturating_sub(1));
    }

    fn give_up(&self, event: &Event) {
        self.metrics.given_up.increment(1);
        self.finish_event(|status| {
            let error = format!("gave up event {}: {}", event.id, status.last_error.take().unwrap_or_default());
            tracing::warn!("delivery {:?} {error}", self.name);
            (status.given_up, status.last_error) = (status.given_up + 1, Some(error));
        });
    }

    /// Sends the event until it is accepted or given up. Returns false if the destination takes no more.
    pub async fn send(&self, mut event: Event, latency: &metrics::Histogram) -> bool {
        let Ok(delivery) = &self.delivery else { return false };
        if !self.gates.include_output {
            (event.output, event.output_cut, event.errors) = Default::default();
            event.task.iter_mut().flat_map(|task| &mut task.needs_input).for_each(|need| need.prompt.clear());
        }
        while self.health.borrow().streak.is_none_or(|(_, since)| since.elapsed() < self.give_up_after) {
            let pause = match delivery.deliver(&event).await {
                Ok(()) => {
                    self.metrics.delivered.increment(1);
                    latency.record(Timestamp::now().since(event.time));
                    self.finish_event(|status| status.delivered += 1);
                    return true;
                }
                Err(DeliveryError::Retry(error)) => self.pause_after(&error),
                Err(DeliveryError::RetryAfter(error, asked)) => {
                    self.pause_after(&error).max(asked.min(LONGEST_ASKED_PAUSE))
                }
                Err(DeliveryError::Rejected(error)) => {
                    self.note_error(&error);
                    break;
                }
                Err(DeliveryError::Gone(error)) => {
                    self.note_error(&error);
                    self.health.send_modify(|health| health.status.state = DeliveryState::Disabled);
                    return false;
                }
            };
            tokio::time::sleep(pause).await;
        }
        self.give_up(&event);
        true
    }

    async fn trial(&self) -> DeliveryTrial {
        let (began, event) = (Instant::now(), Event::new(EventKind::DeliveryTest, None));
        let error = match &self.delivery {
            Err(reason) => Some(reason.clone()),
            Ok(delivery) => match AssertUnwindSafe(delivery.deliver(&event)).catch_unwind().await {
                Ok(sent) => sent.err().map(|error| error.to_string()),
                Err(panic) => Some(panic_message(&*panic)),
            },
        };
        DeliveryTrial { name: self.name.clone(), error, duration_secs: began.elapsed().as_secs_f64() }
    }
}

/// Tries every route side by side, or the one named.
pub async fn trials(routes: &[Arc<Route>], name: Option<&str>) -> Result<Vec<DeliveryTrial>> {
    let chosen: Vec<_> = routes.iter().filter(|route| name.is_none_or(|name| route.name == name)).collect();
    if let (Some(name), true) = (name, chosen.is_empty()) {
        let names: Vec<&str> = routes.iter().map(|route| route.name.as_str()).collect();
        return Err(Error::invalid(format!("name: there is no delivery {name:?}; the deliveries are {names:?}")));
    }
    Ok(futures_util::future::join_all(chosen.into_iter().map(|route| route.trial())).await)
}
