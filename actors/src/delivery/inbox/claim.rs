//! What a reader of the inbox asks for, and gets.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{Event, Limits, Result, check_range};

/// The least room in which a block can still tell of every notice, if only by counting them.
const MIN_BLOCK_CHARS: u64 = 200;

/// How to claim a session's notices.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Claim {
    /// How long to wait for a notice that may wake the reader. Default: 0, which takes whatever is there.
    pub wait_secs: Option<u64>,
    /// Take nothing unless a notice that may wake the reader is there. A claim that waits always does so.
    pub wake_only: bool,
    /// Take only the oldest notice, for a reader that handles them one at a time.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub oldest_only: bool,
    /// The most characters in `text`, at least 200. Output is shortened before any notice is folded.
    pub max_chars: Option<u64>,
    /// The same limit, in bytes of UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_bytes: Option<u64>,
    /// How long the reader has to acknowledge, up to an hour, before the notices are offered again. Default: 30.
    pub lease_secs: Option<u64>,
}

impl Claim {
    pub(crate) fn checked(self) -> Result<Self> {
        self.wait_secs.map(|secs| check_range("wait_secs", secs, 0, Limits::MAX_DURATION.as_secs())).transpose()?;
        self.max_chars.map(|chars| check_range("max_chars", chars, MIN_BLOCK_CHARS, u32::MAX.into())).transpose()?;
        self.max_bytes.map(|bytes| check_range("max_bytes", bytes, MIN_BLOCK_CHARS, u32::MAX.into())).transpose()?;
        self.lease_secs.map(|secs| check_range("lease_secs", secs, 1, 3600)).transpose()?;
        Ok(self)
    }

    pub(super) fn lease(&self) -> Duration {
        Duration::from_secs(self.lease_secs.unwrap_or(30))
    }
}

/// A session's notices, as one block.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Notices {
    /// The newest 32 at most, oldest first. One task's matches are folded into one, and so are its heartbeats.
    pub notices: Vec<Event>,
    /// How many older ones the text only counts. Their results stay readable.
    pub folded: u64,
    /// All of them as text, fit to put before a model's next user message. Empty if there are none.
    pub text: String,
    /// Only in a peek: the `seq` of each of `notices` that would wake a waiting reader now.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waking: Vec<u64>,
    /// What to acknowledge once the text is written out. Only a claim that took notices has one.
    pub claim: Option<String>,
}
