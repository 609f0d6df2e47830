//! What a host writes to a hook's stdin.

use std::borrow::Cow;
use std::io::BufRead;
use std::path::PathBuf;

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
    pub transcript_path: Option<PathBuf>,
    /// Present within a subagent, except in Gemini CLI.
    pub agent_id: Option<String>,
    pub tool_name: Option<String>,
    pub tool_use_id: Option<String>,
    /// Whether a tool failed because the user stopped it.
    #[serde(default)]
    pub is_interrupt: bool,
    /// Whether a hook has already continued this turn.
    #[serde(default)]
    pub stop_hook_active: bool,
    /// Bytes, as a host written in JavaScript may cut its text within a surrogate pair.
    #[serde(alias = "prompt_response")]
    last_assistant_message: Option<ByteBuf>,
    prompt: Option<ByteBuf>,
}

impl Payload {
    /// Returns at the end of the JSON value, whether or not the input ends there.
    pub fn read(input: impl BufRead) -> Result<Self> {
        let payload = Self::deserialize(&mut serde_json::Deserializer::from_reader(input))
            .context("stdin must have the host's JSON, with a `session_id`")?;
        check_session_name(&payload.session_id).context("session_id")?;
        Ok(payload)
    }

    pub fn prompt(&self) -> Cow<'_, str> {
        self.prompt.as_ref().map(|prompt| String::from_utf8_lossy(prompt)).unwrap_or_default()
    }

    pub fn summary(&self) -> String {
        let message = self.last_assistant_message.as_ref().map_or(&[][..], |message| message);
        String::from_utf8_lossy(&message[..message.len().min(SUMMARY_BYTES)]).into_owned()
    }
}
