//! Replacing a daemon that is older than this program. Its tasks go on, and the new daemon adopts them.

use anyhow::{Context, anyhow};
use taskward_actors::os::{process, socket};
use taskward_actors::shared::non_surviving_tasks;

use super::autostart::{self, connect_if_listening};
use super::shutdown::shut_down;
use super::{Failure, HttpRequest, Result};
use crate::home::Home;
use crate::http::wire::{API_LEVEL, Health};
use crate::stop_marker::{self, StopCause};

struct OlderDaemon {
    health: Health,
    /// `None` if it is in a pid namespace that this process cannot see into.
    pid: Option<i32>,
}

/// Returns whether the daemon was older. If it is and may not be replaced, the error says what to do.
pub fn replace_older_daemon(home: &Home) -> Result<bool> {
    if older_daemon(home)?.is_none() {
        return Ok(false);
    }
    // Held until the new daemon listens, so that an older client cannot start its own in between.
    let _start_lock = autostart::lock_start(home)?;
    // Another client may have replaced it while this one waited for the lock.
    let Some(daemon) = older_daemon(home)? else { return Ok(true) };
    if let Some(obstacle) = obstacle(home, &daemon)? {
        let Health { version, api_level, .. } = daemon.health;
        let message = format!(
            "the daemon (version {version}, API level {api_level}) is older than this program (level {API_LEVEL}), \
             and was not replaced, because {obstacle}"
        );
        return Err(anyhow!(message).into());
    }
    // The daemon leaves the marker as it finds it, so its other clients wait for the next one.
    stop_marker::write(&home.stop_marker(), StopCause::Terminated).context("cannot replace the daemon")?;
    shut_down(home, false)?;
    autostart::start_unless_alive(home).map(|()| true)
}

fn older_daemon(home: &Home) -> Result<Option<OlderDaemon>> {
    let stream = connect_if_listening(home)?.ok_or(Failure::ConnectionLost)?;
    let pid = socket::peer_pid(&stream).ok();
    let health: Health = match HttpRequest::health().send(stream) {
        // It is shutting down, perhaps because another client is replacing it.
        Err(Failure::Refused(_)) => return Err(Failure::ConnectionLost),
        reply => reply?.json()?,
    };
    Ok((health.api_level < API_LEVEL).then_some(OlderDaemon { health, pid }))
}

/// Why the daemon may not be replaced, and what to do instead.
fn obstacle(home: &Home, daemon: &OlderDaemon) -> Result<Option<String>> {
    // A new one would lack its flags, and be out of its service manager's care.
    if !daemon.pid.is_some_and(|pid| process::arguments(pid).iter().any(|word| word == "--detached")) {
        let advice = "restart it with this program, and tasks will keep running";
        return Ok(Some(format!("a person or a service manager started it; {advice}")));
    }
    if let Some(why) = autostart::why_not_allowed(home)? {
        return Ok(Some(format!("{why} after `taskward shutdown`")));
    }
    let doomed = non_surviving_tasks(home.root()).context("cannot replace the daemon")?;
    Ok(doomed.first().map(|id| format!("task {id} would end with it; wait for that task or stop it, and try again")))
}
