//! Notices after a tool call of Gemini CLI, where a hook cannot know whether the agent will get its text.
//!
//! The host drops that text if the tool failed, its result was large or the call was cancelled, and a subagent's calls look
//! like the main agent's. So the notices are acknowledged only once the main agent's transcript has them.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use taskward::Claim;

use super::{Hook, MAX_BYTES, Payload, add_context};

/// The tool that runs a subagent, and returns when that has finished.
pub const SUBAGENT_TOOL: &str = "invoke_agent";
/// The shortest there is. A claim can still be acknowledged after its lease, until another takes its notices.
const LEASE: Duration = Duration::from_secs(1);
/// How much of the transcript's end is searched. A notice that is further back is repeated.
const SEARCHED_BYTES: u64 = 4 << 20;

/// Notices that were added to a tool's result.
#[derive(Serialize, Deserialize)]
struct Unconfirmed {
    claim: String,
    claimed_at: SystemTime,
    text: String,
}

pub(super) fn runs_subagent(payload: &Payload) -> bool {
    payload.tool_name.as_deref() == Some(SUBAGENT_TOOL)
}

pub(super) fn after_tool(hook: &Hook, event: &str, payload: &Payload) -> Result<()> {
    let subagents = hook.files.subagents();
    if runs_subagent(payload) {
        subagents.record_finish().context("cannot record a subagent's end")?;
    }
    let Some(client) = hook.client().filter(|_| !subagents.may_have_made(None)) else { return Ok(()) };
    acknowledge_if_received(hook, payload)?;
    let mut claim = Claim::default();
    claim.lease_secs = Some(LEASE.as_secs());
    let notices = client.claim_within(&hook.session, claim, MAX_BYTES)?;
    let Some(claim) = notices.claim else { return Ok(()) };
    let unconfirmed = Unconfirmed { claim, claimed_at: SystemTime::now(), text: notices.text };
    hook.files.keep_unconfirmed(&serde_json::to_vec(&unconfirmed)?).context("cannot record the notices")?;
    add_context(event, &unconfirmed.text).context("cannot write the notices")
}

/// Afterwards, any notice that the agent may have missed is free to be claimed.
pub(super) fn between_turns(hook: &Hook, payload: &Payload) -> Result<()> {
    // No hook reports the end of a subagent that the user refused.
    hook.files.subagents().clear();
    acknowledge_if_received(hook, payload)?;
    if let Some(missed) = unconfirmed(hook) {
        thread::sleep(LEASE.saturating_sub(missed.claimed_at.elapsed().unwrap_or_default()));
        hook.files.forget_unconfirmed();
    }
    Ok(())
}

pub(super) fn acknowledge_if_received(hook: &Hook, payload: &Payload) -> Result<()> {
    let (Some(notices), Some(transcript)) = (unconfirmed(hook), &payload.transcript_path) else { return Ok(()) };
    if let Some(client) = hook.client().filter(|_| has_text(transcript, &notices.text).unwrap_or(false)) {
        client.acknowledge(&hook.session, notices.claim)?;
        hook.files.forget_unconfirmed();
    }
    Ok(())
}

fn unconfirmed(hook: &Hook) -> Option<Unconfirmed> {
    serde_json::from_slice(&hook.files.unconfirmed()?).ok()
}

/// Whether the transcript has all of a hook's text, escaped as the host does and then as JSON.
fn has_text(transcript: &Path, text: &str) -> io::Result<bool> {
    let quoted = serde_json::to_string(&text.replace('<', "&lt;").replace('>', "&gt;"))?;
    let mut file = File::open(transcript)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(SEARCHED_BYTES)))?;
    let mut end = Vec::new();
    file.take(SEARCHED_BYTES).read_to_end(&mut end)?;
    Ok(String::from_utf8_lossy(&end).contains(&quoted[1..quoted.len() - 1]))
}
