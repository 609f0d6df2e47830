//! The messages between an input client and its server, each a line of JSON.
//!
//! The server may run in an older keeper, so this is a stored format: add to it, and change nothing.

use serde::{Deserialize, Serialize};

use crate::model::{OsText, Pty};

pub const NO_TERMINAL: &str = "has no terminal; start it with `pty`";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputRequest {
    Input { text: OsText, close: bool },
    Resize(Pty),
}

/// A refusal is the rest of a sentence that begins with "the task".
pub type Answer = Result<(), String>;
