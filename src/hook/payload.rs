//! What a host writes to a hook's stdin.

use std::io::BufRead;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_bytes::ByteBuf;
use taskward_actors::shared::check_session_name;

/// More than the daemon keeps of a summary, and far less than it accepts in a request.
const SUMMARY_BYTES: usize = 16 * 1024;

/// The fields that the hooks use. The rest, a tool's whole output among them, is read past and not kept.
#[derive(Deserialize)]
pub struct Payload {
    pub session_id: String,
    /// Present within a subagent.
    pub agent_id: Option<String>,
    /// Whether a hook has already continued this turn.
    #[serde(default)]
    pub stop_hook_active: bool,
    /// Bytes, as a host written in JavaScript may cut its text within a surrogate pair.
    #[serde(alias = "prompt_response")]
    last_assistant_message: Option<ByteBuf>,
}

impl Payload {
    /// Returns at the end of the JSON value, whether or not the input ends there.
    pub fn read(input: impl BufRead) -> Result<Self> {
        let payload = Self::deserialize(&mut serde_json::Deserializer::from_reader(input))
            .context("stdin must have the host's JSON, with a `session_id`")?;
        check_session_name(&payload.session_id).context("session_id")?;
        Ok(payload)
    }

    pub fn summary(&self) -> String {
        let message = self.last_assistant_message.as_ref().map_or(&[][..], |message| message);
        String::from_utf8_lossy(&message[..message.len().min(SUMMARY_BYTES)]).into_owned()
    }
}
