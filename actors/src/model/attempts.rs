//! What follows from the end of one attempt of a task that may restart.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Attempt, LogOffsets, Restart, RestartOn, Status, Task, Timestamp};

/// An attempt that lasts this long was healthy, and the pauses start over.
const HEALTHY: Duration = Duration::from_secs(600);

impl Restart {
    /// Whether another attempt follows this one, which has ended.
    pub(crate) fn follows(self, ended: &Task) -> bool {
        let is_wanted = match ended.status {
            Status::Failed | Status::TimedOut | Status::Lost => true,
            Status::Succeeded => self.on == RestartOn::Always,
            _ => false,
        };
        is_wanted && ended.attempt <= self.max.into()
    }
}

impl Attempt {
    pub(crate) fn of(ended: &Task) -> Self {
        let Task { status, exit_code, signal, cause, .. } = *ended;
        let ended_at = ended.ended_at.unwrap_or_else(Timestamp::now);
        Self { status, exit_code, signal, cause, reason: ended.reason.clone(), ended_at }
    }
}

/// What is stored of a task's restarts, from the first on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct RestartRecord {
    /// The attempts that have ended since the last healthy one began.
    pub streak: u32,
    /// Whether any attempt was launched, and so whether `task.started` has been told.
    pub has_run: bool,
    /// Where the output of the attempts that have ended ends.
    #[serde(default)]
    pub logged: LogOffsets,
}

impl RestartRecord {
    pub fn after(self, ended: &Task) -> Self {
        let was_healthy = ended.attempt_duration().is_some_and(|ran| ran >= HEALTHY);
        Self {
            streak: if was_healthy { 1 } else { self.streak.saturating_add(1) },
            logged: LogOffsets::end_of(ended),
            has_run: self.has_run || ended.pid.is_some(),
        }
    }
}

impl Task {
    /// How long its latest attempt ran, or has run so far: what its timeout is held against.
    /// `None` before its start and during a backoff.
    pub fn attempt_duration(&self) -> Option<Duration> {
        let began = self.deadline?.before(Duration::from_secs(self.timeout_secs));
        Some(self.ended_at.unwrap_or_else(Timestamp::now).since(began))
    }

    /// Such as `2 of 6`, for a task that may restart and has started.
    #[doc(hidden)]
    pub fn attempt_of_all(&self) -> Option<String> {
        let restart = self.restart.filter(|_| self.attempt > 0)?;
        Some(format!("{} of {}", self.attempt, u64::from(restart.max) + 1))
    }
}
