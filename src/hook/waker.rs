//! Waking an idle Claude Code: it runs this hook in the background, and shows the agent its stderr if it exits 2.

use std::io::ErrorKind::Interrupted;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use anyhow::Result;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use taskward_actors::os::process;

use super::{Hook, HookResult, Host};
use crate::client::Deadline;
use crate::conversation::NoticeTiming;

/// No event tells of a notice that another reader has taken or given back, or of the conversation's end.
const RECHECK_AFTER: Duration = Duration::from_secs(5);

pub fn wait(hook: &Hook, host: Host) -> Result<HookResult> {
    let Some(client) = hook.client().filter(|_| host.timing() == NoticeTiming::Woken) else {
        return Ok(HookResult::Nothing);
    };
    let Some(host_process) = process::open(hook.files.host)? else { return Ok(HookResult::Nothing) };
    std::thread::spawn(move || exit_with(&host_process));

    let was_linked = hook.files.is_linked();
    let is_over = || was_linked && !hook.files.is_linked();
    let mut events = client.events(Some(&hook.session), None)?;
    // The lock is not held during this check, so a waker that starts just as this one ends can take it.
    while !is_over() && !client.untold(&hook.session)?.is_empty() {
        let Some(_only_waker) = hook.files.lock_waker()? else { break };
        // A clear may come during the claim. Notices that are not written out return to the inbox.
        let write =
            |text: &str| if is_over() { Err(Interrupted.into()) } else { io::stderr().write_all(text.as_bytes()) };
        match hook.deliver_notices(true, write) {
            Ok(true) => {
                // The notices are acknowledged, so an error here must not prevent the wake.
                let _ = hook.files.begin_turn();
                return Ok(HookResult::Wake);
            }
            Ok(false) => _ = events.next_before(Deadline::after(Some(RECHECK_AFTER)))?,
            Err(_) if is_over() => break,
            Err(error) => return Err(error),
        }
    }
    Ok(HookResult::Nothing)
}

fn exit_with(process: &OwnedFd) -> ! {
    while poll(&mut [PollFd::new(process.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE) == Err(Errno::EINTR) {}
    std::process::exit(0)
}
