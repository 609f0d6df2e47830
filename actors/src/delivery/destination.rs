//! What a host writes to add a destination for events.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::model::{Event, EventKind};

/// A destination for events.
///
/// Each one has its own actor and its own stored cursor. It gets the events that pass its [`Gates`] at least once
/// and in order, across restarts, and its slowness, errors and panics delay nobody else.
#[async_trait]
pub trait Delivery: Send + Sync + 'static {
    /// Sends one event. No other is sent until this returns, so set a timeout on anything that can hang.
    async fn deliver(&self, event: &Event) -> Result<(), DeliveryError>;
}

/// Why an event was not delivered, and what should follow. Its message is shown to users: keep secrets out of it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeliveryError {
    /// Try the same event again, with backoff.
    #[error("{0}")]
    Retry(String),
    /// Try the same event again, after at least this long (up to an hour).
    #[error("{0}")]
    RetryAfter(String, Duration),
    /// The destination will never accept this event: give it up and go on with the next.
    #[error("{0}")]
    Rejected(String),
    /// The destination wants no more events: send none until the supervisor starts again.
    #[error("{0}")]
    Gone(String),
}

/// Which events a destination gets. Of a task that asked for no notice, only its matches and heartbeats can pass.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Gates {
    /// Only events for which [`Event::is_error`] holds. Default: false.
    pub only_on_error: bool,
    /// Only tasks and turns that took at least this long. Errors ignore it. Default: zero.
    pub min_duration: Duration,
    /// Only these sessions. Default: all.
    pub sessions: Option<Vec<String>>,
    /// Only these kinds. Default: `task.finished` and `turn.finished`.
    pub events: Vec<EventKind>,
    /// Whether events carry the task's output: its end, its errors and its prompt. Default: true.
    pub include_output: bool,
}

impl Default for Gates {
    fn default() -> Self {
        Self {
            only_on_error: false,
            min_duration: Duration::ZERO,
            sessions: None,
            events: vec![EventKind::TaskFinished, EventKind::TurnFinished],
            include_output: true,
        }
    }
}

impl Gates {
    pub(crate) fn pass(&self, event: &Event) -> bool {
        let has_ended = matches!(event.kind, EventKind::TaskFinished | EventKind::TurnFinished);
        let long_enough = !has_ended || event.duration().unwrap_or_default() >= self.min_duration;
        self.events.contains(&event.kind)
            && self.admit_session(event)
            && (event.is_error() || (!self.only_on_error && long_enough))
    }

    pub(crate) fn admit_session(&self, event: &Event) -> bool {
        self.sessions.as_ref().is_none_or(|sessions| sessions.contains(&event.session))
    }
}

/// A named [`Delivery`] with its settings.
#[must_use]
pub struct Destination {
    pub(super) name: String,
    /// The delivery, or why there is none.
    pub(super) delivery: Result<Arc<dyn Delivery>, String>,
    pub(super) gates: Gates,
    pub(super) enabled: bool,
    /// Whether it gets even the events of tasks that asked for no notice, whatever their kind.
    pub(super) hears_all: bool,
    pub(super) give_up_after: Duration,
}

impl Destination {
    /// A destination with the default gates. One with a new name starts from now.
    pub fn new(name: impl Into<String>, delivery: impl Delivery) -> Self {
        Self::of(name.into(), Ok(Arc::new(delivery)))
    }

    /// A destination that could not be set up. It sends nothing, keeps its backlog, and shows `reason` as its error.
    pub fn broken(name: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::of(name.into(), Err(reason.into()))
    }

    fn of(name: String, delivery: Result<Arc<dyn Delivery>, String>) -> Self {
        Self {
            name,
            delivery,
            gates: Gates::default(),
            enabled: true,
            hears_all: false,
            give_up_after: Duration::from_secs(24 * 60 * 60),
        }
    }

    /// Changes its gates.
    pub fn gates(mut self, change: impl FnOnce(&mut Gates)) -> Self {
        change(&mut self.gates);
        self
    }

    /// Gives it every event of one session, in place of its gates.
    #[doc(hidden)]
    pub fn all_of_session(self, session: &str) -> Self {
        Self { hears_all: true, ..self.gates(|gates| gates.sessions = Some(vec![session.into()])) }
    }

    /// False switches it off. It can still be tested, and starts from now when it is switched on again.
    pub fn enabled(self, enabled: bool) -> Self {
        Self { enabled, ..self }
    }

    /// How long one event is tried before it is given up. Default: 24 hours.
    pub fn give_up_after(self, give_up_after: Duration) -> Self {
        Self { give_up_after, ..self }
    }
}
