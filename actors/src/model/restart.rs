//! When a task's command is run again, and what is kept of the attempt before.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::fields::Object;
use super::{CauseKind, Error, Result, Signal, Status, Timestamp};

const LONGEST_BACKOFF_SECS: f64 = 86_400.0;
/// So that a backoff of 0 grows too, and never spins.
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const MOST_DOUBLINGS: u32 = 6;

/// When to run a task's command again. It stays one task, with one log and one result.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Restart {
    /// Which endings lead to a restart. Default: `failure`.
    pub on: RestartOn,
    /// The most restarts, so one less than the most attempts. Default: 5.
    pub max: u32,
    /// The pause before the first restart, up to a day. Each one after it is twice as long, up to 64 times this.
    /// Default: 1.
    #[cfg_attr(feature = "schema", schemars(range(min = 0, max = LONGEST_BACKOFF_SECS)))]
    pub backoff_secs: f64,
}

/// Which endings of an attempt lead to a restart. A stop never does, nor does a log that is full or broken.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RestartOn {
    /// `failed`, `timed_out` and `lost`.
    #[default]
    Failure,
    /// Those, and `succeeded`.
    Always,
}

impl Object for Restart {
    const FIELDS: &str = "`on`, `max` or `backoff_secs`";
}

impl Default for Restart {
    fn default() -> Self {
        Self::on(RestartOn::default())
    }
}

impl Restart {
    /// With the default `max` and backoff.
    pub fn on(on: RestartOn) -> Self {
        Self { on, max: 5, backoff_secs: 1.0 }
    }

    pub(super) fn check(self) -> Result<()> {
        if (0.0..=LONGEST_BACKOFF_SECS).contains(&self.backoff_secs) {
            return Ok(());
        }
        Err(Error::invalid(format!("restart.backoff_secs: must be from 0 to {LONGEST_BACKOFF_SECS}")))
    }

    /// The pause after `streak` attempts in a row that ended early.
    pub(crate) fn pause(self, streak: u32) -> Duration {
        let first = Duration::from_secs_f64(self.backoff_secs).max(SHORTEST_PAUSE);
        first * (1 << streak.saturating_sub(1).min(MOST_DOUBLINGS))
    }
}

/// How an attempt ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Attempt {
    /// What the task's status would have been with no restart.
    pub status: Status,
    /// The command's exit code, if it is known to have exited.
    pub exit_code: Option<i32>,
    /// The signal that ended the command.
    pub signal: Option<Signal>,
    /// Why it ended, for programs.
    #[serde(default)]
    pub cause: Option<CauseKind>,
    /// Why it did not succeed.
    pub reason: Option<String>,
    /// When it ended.
    pub ended_at: Timestamp,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_64_times_the_first_and_are_never_zero() {
        let pauses = |backoff_secs| {
            let restart = Restart { backoff_secs, ..Restart::default() };
            [1, 2, 3, 7, 8, u32::MAX].map(|streak| restart.pause(streak).as_millis())
        };
        assert_eq!(pauses(1.5), [1500, 3000, 6000, 96_000, 96_000, 96_000]);
        assert_eq!(pauses(0.0), [10, 20, 40, 640, 640, 640]);
    }
}
