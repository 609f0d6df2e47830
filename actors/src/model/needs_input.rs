//! A task that seems to wait for someone to type.

use serde::{Deserialize, Serialize};

/// Shown while a task seems to wait for input.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct NeedsInput {
    /// What it last showed, such as `Password:`. It may be empty.
    pub prompt: String,
    /// False if it has neither a terminal nor an open stdin, so that no input can be sent to it.
    pub can_answer: bool,
}

impl NeedsInput {
    /// How to answer the task with this id, or to stop it.
    #[doc(hidden)]
    pub fn advice(&self, id: &str) -> String {
        let stop = format!("stop it with bg_stop or `taskward stop {id}`");
        if self.can_answer {
            return format!(
                "It seems to wait for input. Answer with bg_input or `taskward send {id} TEXT`, or {stop}."
            );
        }
        format!(
            "It seems to wait for input, but was started with no way to receive any, so {stop}. Then run it again with \
             arguments that ask nothing, or on a terminal, with `pty` (--pty)."
        )
    }
}

/// Keeps one wait for input from being told twice. A stored format.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PromptRecord {
    /// How much the task had logged at the last prompt that was told or shown.
    pub known_at: Option<u64>,
    /// Whether that prompt has raised an event, and no call has shown it since.
    pub is_unread: bool,
}

impl PromptRecord {
    pub fn is_unused(&self) -> bool {
        *self == Self::default()
    }
}
