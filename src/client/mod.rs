//! A blocking client of the daemon. It needs no runtime, so that it starts fast, and it prints nothing.

mod api;
mod autostart;
mod call;
mod events;
mod failure;
#[cfg(feature = "fleet")]
mod fleet;
mod fusion;
mod line;
mod log;
mod reply;
mod shutdown;
mod start;
mod surroundings;
mod web_console;

use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Context;
use backon::{BackoffBuilder, BlockingRetryable, ExponentialBuilder};
use call::Call;
pub use failure::{Failure, Result};
pub use line::Line;
use reply::Reply;
use serde::de::DeserializeOwned;
pub use start::Attachment;
pub use surroundings::inherit_surroundings;
use taskward_actors::os::socket;

use crate::home::Home;

/// How long a daemon may stay away before a call gives up.
const PATIENCE: Duration = Duration::from_secs(30);
/// A connection that held this long shows that the daemon had recovered.
const SETTLED: Duration = Duration::from_secs(1);

fn pauses() -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(2))
        .with_max_delay(Duration::from_millis(250))
        .without_max_times()
        .with_total_delay(Some(PATIENCE))
        // It has no jitter, and would otherwise draw a seed for that in every call.
        .with_jitter_seed(0)
}

/// Calls the daemon of one home.
///
/// The first call starts the daemon if need be. Later ones start it only after a crash, never after a shutdown.
#[derive(Clone)]
pub struct Client(Arc<Shared>, Option<Arc<Line>>);

struct Shared {
    home: Home,
    has_connected: AtomicBool,
}

impl Client {
    pub fn new(home: Home) -> Self {
        Self(Arc::new(Shared { home, has_connected: AtomicBool::new(false) }), None)
    }

    /// The same client, for calls that [`Line::hang_up`] can break off.
    pub fn on(&self, line: Arc<Line>) -> Self {
        Self(self.0.clone(), Some(line))
    }

    fn connect(&self) -> Result<UnixStream> {
        let Shared { home, has_connected } = &*self.0;
        let attempt = || match connect_if_listening(home)? {
            Some(stream) => Ok(stream),
            None => autostart::connect(home, has_connected.load(Ordering::Relaxed)),
        };
        let stream = attempt.retry(pauses()).when(|failure| matches!(failure, Failure::Away(_))).call()?;
        has_connected.store(true, Ordering::Relaxed);
        self.1.as_ref().map(|line| line.carry(&stream)).transpose()?;
        Ok(stream)
    }

    fn send(&self, call: &Call) -> Result<Reply> {
        call.send(self.connect()?)
    }

    /// For a call that must not take effect twice.
    fn ask_once<T: DeserializeOwned>(&self, call: &Call) -> Result<T> {
        self.send(call)?.json()
    }

    /// For a call that is safe to repeat when its reply is lost.
    fn ask<T: DeserializeOwned>(&self, call: &Call) -> Result<T> {
        persist(|| self.ask_once(call))
    }
}

fn connect_if_listening(home: &Home) -> Result<Option<UnixStream>> {
    match socket::connect(&home.socket()) {
        Err(error) if socket::nobody_listens(&error) => Ok(None),
        connected => {
            let unusable = || {
                format!(
                    "cannot connect to {}; check TASKWARD_HOME, and that no sandbox hides it",
                    home.socket().display()
                )
            };
            Ok(Some(connected.with_context(unusable)?))
        }
    }
}

/// Repeats `attempt` while it loses its connection, unless that is all it does for too long.
fn persist<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let mut left = pauses().build();
    loop {
        let began = Instant::now();
        match attempt() {
            Err(Failure::Lost) if began.elapsed() >= SETTLED => left = pauses().build(),
            Err(Failure::Lost) => std::thread::sleep(left.next().ok_or(Failure::Lost)?),
            done => return done,
        }
    }
}

/// The end of a wait, which stays the same across reconnections.
#[derive(Debug, Clone, Copy)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    pub const NEVER: Self = Self(None);

    pub fn after(limit: Option<Duration>) -> Self {
        Self(limit.and_then(|limit| Instant::now().checked_add(limit)))
    }

    pub fn now() -> Self {
        Self(Some(Instant::now()))
    }

    pub fn has_passed(self) -> bool {
        self.left().is_some_and(|left| left.is_zero())
    }

    fn left(self) -> Option<Duration> {
        self.0.map(|end| end.saturating_duration_since(Instant::now()))
    }
}
