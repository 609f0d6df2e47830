use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Error, Limits, Result, Size, Timestamp, check_range, present};

/// The session of a request that names none.
pub const DEFAULT_SESSION: &str = "default";

/// An owner of tasks, with its limits and what it uses of them. A session begins on first use.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Session {
    /// Its name.
    pub name: String,
    /// How many of its tasks may run at once.
    pub slots: u32,
    /// The log limit of a task that names none.
    pub task_bytes: Size,
    /// The limit of all its logs.
    pub session_bytes: Size,
    /// Whether its oldest logs make room when a budget is full.
    pub evict: bool,
    /// How long its lease lasts from each renewal.
    pub lease_secs: Option<u64>,
    /// When its tasks will be stopped, unless the lease is renewed.
    pub lease_expires_at: Option<Timestamp>,
    /// How many of its tasks are running.
    pub running: u32,
    /// How many are queued.
    pub queued: u32,
    /// The size of its logs.
    pub log_bytes: u64,
}

/// Changes to a session's limits.
///
/// A field that is `None` (absent in JSON) stays as it is. `Some(None)` (`null`) returns it to the supervisor's default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SessionChange {
    /// How many of its tasks may run at once, up to the supervisor's `slots`.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub slots: Option<Option<u32>>,
    /// The log limit of a task that names none, up to `session_bytes`.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub task_bytes: Option<Option<Size>>,
    /// The limit of all its logs, up to the supervisor's `total_bytes`.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub session_bytes: Option<Option<Size>>,
    /// Whether its oldest logs make room when a budget is full.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub evict: Option<Option<bool>>,
    /// Stops its tasks when this long passes with no start in the session and no change to it, even an empty one.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub lease_secs: Option<Option<u64>>,
}

/// What a session has set for itself. A stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionSettings {
    pub slots: Option<u32>,
    pub task_bytes: Option<Size>,
    pub session_bytes: Option<Size>,
    pub evict: Option<bool>,
    pub lease_secs: Option<u64>,
    pub lease_expires_at: Option<Timestamp>,
    /// Set from the moment a close is asked for until its logs are gone.
    pub closing: bool,
}

impl SessionSettings {
    pub fn slots(&self, limits: &Limits) -> u32 {
        self.slots.unwrap_or(limits.session_slots).min(limits.slots)
    }

    pub fn session_bytes(&self, limits: &Limits) -> Size {
        self.session_bytes.unwrap_or(limits.session_bytes).min(limits.total_bytes)
    }

    pub fn task_bytes(&self, limits: &Limits) -> Size {
        self.task_bytes.unwrap_or(limits.task_bytes).min(self.session_bytes(limits))
    }

    pub fn evict(&self, limits: &Limits) -> bool {
        self.evict.unwrap_or(limits.evict)
    }

    /// These settings with the lease, if there is one, counted from now.
    pub fn renewed(self) -> Self {
        let lease_expires_at = self.lease_secs.map(|secs| Timestamp::now().after(Duration::from_secs(secs)));
        Self { lease_expires_at, ..self }
    }

    /// These settings with `change` applied, or the first field that does not fit.
    pub fn changed(&self, change: &SessionChange, limits: &Limits) -> Result<Self> {
        let next = Self {
            slots: change.slots.unwrap_or(self.slots),
            task_bytes: change.task_bytes.unwrap_or(self.task_bytes),
            session_bytes: change.session_bytes.unwrap_or(self.session_bytes),
            evict: change.evict.unwrap_or(self.evict),
            lease_secs: change.lease_secs.unwrap_or(self.lease_secs),
            ..self.clone()
        };
        let named = [
            ("slots", change.slots.flatten().map(u64::from), limits.slots.into()),
            ("session_bytes", change.session_bytes.flatten().map(|size| size.0), limits.total_bytes.0),
            ("task_bytes", change.task_bytes.flatten().map(|size| size.0), next.session_bytes(limits).0),
            ("lease_secs", change.lease_secs.flatten(), Limits::MAX_DURATION.as_secs()),
        ];
        for (field, value, most) in named {
            value.map(|value| check_range(field, value, 1, most)).transpose()?;
        }
        Ok(next)
    }
}

/// Refuses what cannot be a session's name.
pub fn check_session_name(name: &str) -> Result<()> {
    if name.trim().is_empty() || name.chars().count() > 200 || name.chars().any(char::is_control) {
        return Err(Error::invalid("session: a name has 1 to 200 characters, and no control characters"));
    }
    Ok(())
}
