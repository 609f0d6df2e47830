//! Connecting to the daemon, and retrying across its crashes and restarts.

use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, BlockingRetryable};
use serde::de::DeserializeOwned;
use taskward::ErrorCode;

use super::autostart::{self, connect_if_listening, daemon_is_alive};
use super::backoff::{RECONNECT_TIMEOUT, backoff};
use super::{Canceller, Deadline, Failure, HttpRequest, Response, Result, upgrade};
use crate::home::Home;
use crate::stop_marker::{self, StopCause};

/// A connection that lasted this long shows that the daemon had recovered.
const STABLE_CONNECTION: Duration = Duration::from_secs(1);

/// Calls the daemon of one home.
///
/// The first call starts the daemon if none is running. Later calls start it only after a crash. After SIGTERM they
/// wait for someone else to start it, and after a shutdown they fail.
#[derive(Clone)]
pub struct Client {
    pub(super) home: Arc<Home>,
    /// Whose notices its waits consume, where a task has been reused by that session.
    pub(super) session: Option<Arc<str>>,
    has_connected: Arc<AtomicBool>,
    canceller: Option<Arc<Canceller>>,
    /// When to stop waiting for a restart, if that is sooner than [`RECONNECT_TIMEOUT`].
    deadline: Deadline,
}

impl Client {
    pub fn new(home: Home) -> Self {
        Self {
            home: Arc::new(home),
            session: None,
            has_connected: Arc::default(),
            canceller: None,
            deadline: Deadline::NEVER,
        }
    }

    /// For a caller that has reached the daemon before, so that even its first call starts one only after a crash.
    pub fn reconnecting(home: Home) -> Self {
        Self { has_connected: Arc::new(true.into()), ..Self::new(home) }
    }

    pub fn for_session(&self, session: &str) -> Self {
        Self { session: Some(session.into()), ..self.clone() }
    }

    /// The same client, for calls that [`Canceller::cancel`] can break off.
    pub fn cancellable(&self, canceller: Arc<Canceller>) -> Self {
        Self { canceller: Some(canceller), ..self.clone() }
    }

    /// The same client, for a wait. With a deadline that has passed, the call only looks, and is treated like any other.
    pub(super) fn until(&self, deadline: Deadline) -> Self {
        Self { deadline: if deadline.has_passed() { Deadline::NEVER } else { deadline }, ..self.clone() }
    }

    /// Why the daemon has stopped or is stopping, unless it is serving or has crashed.
    pub fn stop_cause(&self) -> Option<StopCause> {
        stop_marker::read(&self.home.stop_marker())
    }

    fn connect(&self) -> Result<UnixStream> {
        let should_retry = |failure: &Failure| match failure {
            Failure::NotListening(_) => true,
            Failure::Restarting => !self.deadline.has_passed(),
            _ => false,
        };
        let stream = match (|| self.try_connect()).retry(backoff()).when(should_retry).call() {
            Err(Failure::Restarting) if !self.deadline.has_passed() => return Err(Failure::ShutDown),
            connected => connected?,
        };
        self.has_connected.store(true, Ordering::Relaxed);
        self.canceller.as_ref().map(|canceller| canceller.register(&stream)).transpose()?;
        Ok(stream)
    }

    fn try_connect(&self) -> Result<UnixStream> {
        if let Some(stream) = connect_if_listening(&self.home)? {
            return Ok(stream);
        }
        let may_restart =
            || stop_marker::age(&self.home.stop_marker()) < RECONNECT_TIMEOUT || daemon_is_alive(&self.home);
        match autostart::connect(&self.home, self.has_connected.load(Ordering::Relaxed)) {
            Err(Failure::ShutDown) => Err(match self.stop_cause() {
                Some(StopCause::Terminated) if may_restart() => Failure::Restarting,
                // The next daemon has just removed the marker.
                None => autostart::not_answering(&self.home),
                Some(_) => Failure::ShutDown,
            }),
            connected => connected,
        }
    }

    /// An older daemon that does not understand the request is replaced, and the request is sent again.
    pub(super) fn send(&self, request: &HttpRequest) -> Result<Response> {
        let refusal = match request.send(self.connect()?) {
            Err(Failure::Refused(error)) if error.code == ErrorCode::InvalidRequest => error,
            reply => return reply,
        };
        match upgrade::replace_older_daemon(&self.home) {
            // Also if it was not older, as another client may have replaced it since.
            Ok(_) => request.send(self.connect()?),
            Err(Failure::Other(why)) => Err(refusal.code.with(format!("{why:#}. It answered: {refusal}")).into()),
            Err(failure) => Err(failure),
        }
    }

    /// Replaces the daemon if it is older than this program. Returns whether it was.
    pub fn replace_older_daemon(&self) -> Result<bool> {
        self.retry(|| upgrade::replace_older_daemon(&self.home))
    }

    /// For a call that must not take effect twice.
    pub(super) fn call_once<T: DeserializeOwned>(&self, request: &HttpRequest) -> Result<T> {
        self.send(request)?.json()
    }

    /// For a call that is safe to repeat when its reply is lost.
    pub(super) fn call<T: DeserializeOwned>(&self, request: &HttpRequest) -> Result<T> {
        self.retry(|| self.call_once(request))
    }

    /// Repeats `attempt` while it loses its connection, or is refused by a daemon that another may replace.
    pub(super) fn retry<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        retry_while_lost(|| match attempt() {
            Err(Failure::Refused(error)) if error.code == ErrorCode::Closed => Err(match self.stop_cause() {
                Some(StopCause::Requested) => Failure::ShutDown,
                _ if self.deadline.has_passed() => Failure::Restarting,
                // With no marker, the next daemon is serving already.
                Some(StopCause::Terminated) | None => Failure::ConnectionLost,
            }),
            done => done,
        })
    }

    /// Like [`Client::retry`], for a start. A serving daemon also refuses that as `closed`, when admission is off.
    pub(super) fn retry_start<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let is_terminated = || self.stop_cause() == Some(StopCause::Terminated);
        retry_while_lost(|| match attempt() {
            Err(Failure::Refused(error)) if error.code == ErrorCode::Closed && is_terminated() => {
                Err(Failure::ConnectionLost)
            }
            done => done,
        })
    }
}

/// Repeats `attempt` while it loses its connection, unless it does nothing else for [`RECONNECT_TIMEOUT`].
fn retry_while_lost<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let mut pauses = backoff().build();
    loop {
        let began = Instant::now();
        match attempt() {
            Err(Failure::ConnectionLost) if began.elapsed() >= STABLE_CONNECTION => pauses = backoff().build(),
            Err(Failure::ConnectionLost) => std::thread::sleep(pauses.next().ok_or(Failure::ConnectionLost)?),
            done => return done,
        }
    }
}
