//! Waking an idle Claude Code: it runs the idle hook in the background, and shows the agent its stderr if it exits 2.
//!
//! It caps the wakes that follow one another with no tool call or user's message between them. Past the cap it holds a
//! hook's text in memory, where an exit or a clear loses it. So the hook stops short, and the notices stay in the inbox.

use std::env;
use std::io::ErrorKind::Interrupted;
use std::io::{self, Write};

use anyhow::Result;

use super::{Hook, HookResult, Payload, waker};
use crate::conversation::NoticeTiming;

const CAP_VARIABLE: &str = "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP";
const DEFAULT_CAP: u64 = 8;
const LAST_WAKE: &str = "\
Claude Code allows no further wake-up until you call a tool. If other tasks are running, call bg_status once before \
you end this turn.\n";

pub fn timing() -> NoticeTiming {
    // `claude -p` is never idle: it would wait for the waker, and so for every server that its agent has started.
    let is_scripted = env::var("CLAUDE_CODE_ENTRYPOINT").is_ok_and(|entry| entry.starts_with("sdk"))
        || env::var("CLAUDE_CODE_SESSION_ATTENDED").is_ok_and(|attended| attended == "0");
    if is_scripted { NoticeTiming::NextTurn } else { NoticeTiming::Woken }
}

pub fn wait_and_wake(hook: &Hook, payload: &Payload) -> Result<HookResult> {
    if timing() != NoticeTiming::Woken {
        return Ok(HookResult::Nothing);
    }
    // The flag is set for a turn that any hook has begun, so other hooks' wakes are counted too.
    match payload.stop_hook_active {
        true => hook.files.count_wake()?,
        false => hook.files.reset_wakes(),
    }
    let (cap, was_linked) = (cap(), hook.files.is_linked());
    let is_over = || (was_linked && !hook.files.is_linked()) || hook.files.wakes() > cap;
    let write = |text: &str| {
        // A clear may come during the claim. Notices that are not written out return to the inbox.
        if is_over() {
            return Err(Interrupted.into());
        }
        let warning = if hook.files.wakes() == cap { LAST_WAKE } else { "" };
        io::stderr().write_all(format!("{text}{warning}").as_bytes())
    };
    if !waker::wait(hook, is_over, |_| hook.deliver_notices(true, write))? {
        return Ok(HookResult::Nothing);
    }
    // The notices are acknowledged, so an error here must not prevent the wake.
    let _ = hook.files.begin_turn();
    Ok(HookResult::Wake)
}

/// How many wakes may follow the first. 0 lifts the cap.
fn cap() -> u64 {
    match env::var(CAP_VARIABLE).ok().and_then(|cap| cap.parse().ok()) {
        Some(0) => u64::MAX,
        cap => cap.unwrap_or(DEFAULT_CAP),
    }
}
