use std::os::fd::AsFd;

use anyhow::{Context, anyhow};
use backon::BlockingRetryable;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::de::IgnoredAny;
use taskward_actors::os::{process, socket};

use super::autostart::{self, connect_if_listening};
use super::connection::{RECONNECT_TIMEOUT, backoff};
use super::{Client, Failure, HttpRequest, Response, Result};
use crate::http::wire::ShutdownBody;

impl Client {
    /// Ends the daemon and returns once its process is gone. False if there was none: this never starts one.
    pub fn shutdown(&self, stop_tasks: bool) -> Result<bool> {
        let home = &*self.home;
        let attempt = || match connect_if_listening(home)? {
            None if autostart::daemon_is_alive(home) => Err(autostart::not_answering(home)),
            found => Ok(found),
        };
        let found = attempt.retry(backoff()).when(|failure| matches!(failure, Failure::NotListening(_))).call()?;
        let Some(stream) = found else { return Ok(false) };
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
}
