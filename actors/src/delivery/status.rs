//! What a destination shows of itself.

use serde::{Deserialize, Serialize};

use crate::model::Timestamp;

/// A destination's health. Its counts begin when the supervisor starts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct DeliveryStatus {
    /// Its name.
    pub name: String,
    /// What it is doing.
    pub state: DeliveryState,
    /// How many events it has yet to accept.
    pub backlog: u64,
    /// How many it has accepted.
    pub delivered: u64,
    /// How many were given up.
    pub given_up: u64,
    /// Its latest error, or why it is disabled.
    pub last_error: Option<String>,
    /// When that was.
    pub last_error_at: Option<Timestamp>,
}

/// What a destination is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DeliveryState {
    /// It has had every event.
    Idle,
    /// An event is on its way.
    Sending,
    /// The last attempt failed, and another will follow.
    Retrying,
    /// It sends nothing: it is switched off, could not be set up, or has asked for no more.
    Disabled,
}

impl std::fmt::Display for DeliveryState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What came of sending a test event to one destination.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct DeliveryTrial {
    /// The destination's name.
    pub name: String,
    /// Why it did not accept the event. `None` if it did.
    pub error: Option<String>,
    /// How long it took.
    pub duration_secs: f64,
}
