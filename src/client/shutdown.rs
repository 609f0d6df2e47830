//! Ending the daemon.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use anyhow::{Context, anyhow};
use backon::BlockingRetryable;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::de::IgnoredAny;
use taskward_actors::os::{process, socket};

use super::autostart::{self, connect_if_listening};
use super::backoff::{RECONNECT_TIMEOUT, backoff};
use super::{Failure, HttpRequest, Response, Result};
use crate::home::Home;
use crate::http::wire::ShutdownBody;

/// Ends the daemon and returns once its process is gone. False if there was none: this never starts one.
pub fn shut_down(home: &Home, stop_tasks: bool) -> Result<bool> {
    let Some(stream) = connect_if_alive(home)? else { return Ok(false) };
    // None if it has just exited, or lives in a pid namespace that this process cannot see into.
    let daemon = socket::peer_pid(&stream).and_then(process::open_pid).ok();

    let call = HttpRequest::new("POST", &["shutdown"]).body(&ShutdownBody { stop_tasks })?;
    match call.send(stream).and_then(Response::json::<IgnoredAny>) {
        // The daemon is gone either way, but only its reply shows that the tasks were stopped.
        Err(Failure::ConnectionLost) if !stop_tasks => {}
        reply => drop(reply?),
    }
    let Some(daemon) = daemon else { return Ok(true) };
    let limit = PollTimeout::try_from(RECONNECT_TIMEOUT).unwrap_or(PollTimeout::MAX);
    match poll(&mut [PollFd::new(daemon.as_fd(), PollFlags::POLLIN)], limit).context("cannot watch the daemon")? {
        0 => Err(anyhow!("the daemon has not exited; see {}", home.daemon_log().display()).into()),
        _ => Ok(true),
    }
}

/// Waits for a daemon that is starting or stopping.
fn connect_if_alive(home: &Home) -> Result<Option<UnixStream>> {
    let attempt = || match connect_if_listening(home)? {
        None if autostart::daemon_is_alive(home) => Err(autostart::not_answering(home)),
        found => Ok(found),
    };
    attempt.retry(backoff()).when(|failure| matches!(failure, Failure::NotListening(_))).call()
}
