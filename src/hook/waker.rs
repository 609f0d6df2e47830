//! Waiting, on behalf of an idle agent, for a notice that may wake it.

use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use anyhow::Result;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use taskward_actors::os::process;

use super::Hook;
use crate::client::{Client, Deadline};

/// No event tells of a notice that another reader has taken or given back, or of the conversation's end.
const RECHECK_AFTER: Duration = Duration::from_secs(5);

/// Calls `try_to_wake` after each event of the session, and returns true once that has woken the agent.
///
/// Returns false once `is_over`, if nothing is left to wait for, or if another process is waiting already. This
/// process exits when the host does.
pub fn wait(hook: &Hook, is_over: impl Fn() -> bool, try_to_wake: impl Fn(&Client) -> Result<bool>) -> Result<bool> {
    let Some(client) = hook.client() else { return Ok(false) };
    let Some(host_process) = process::open(hook.files.host)? else { return Ok(false) };
    std::thread::spawn(move || exit_with(&host_process));

    let mut events = client.events(Some(&hook.session), None)?;
    // The lock is not held during this check, so a waker that starts just as this one ends can take it.
    while !is_over() && !client.untold(&hook.session)?.is_empty() {
        let Some(_only_waker) = hook.files.lock_waker()? else { break };
        match try_to_wake(&client) {
            Ok(true) => return Ok(true),
            Ok(false) => _ = events.next_before(Deadline::after(Some(RECHECK_AFTER)))?,
            Err(_) if is_over() => break,
            Err(error) => return Err(error),
        }
    }
    Ok(false)
}

fn exit_with(process: &OwnedFd) -> ! {
    while poll(&mut [PollFd::new(process.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE) == Err(Errno::EINTR) {}
    std::process::exit(0)
}
