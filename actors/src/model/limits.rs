use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Error, Result, text};

/// A number of bytes. It parses from text such as `32MiB`, and is a plain number in JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
#[serde(transparent)]
pub struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        bytesize::ByteSize(self.0).fmt(f)
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let size = text.trim().parse::<bytesize::ByteSize>();
        size.map(|size| Self(size.0))
            .map_err(|_| Error::invalid(format!("{text:?} is not a size; write bytes, or a unit as in \"32MiB\"")))
    }
}

/// What a supervisor allows. An inner limit that is above its outer one is capped to fit.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Running tasks in all. Default: 256.
    pub slots: u32,
    /// Running tasks in a session that sets no number of its own. Default: 8.
    pub session_slots: u32,
    /// Queued tasks in all. Default: 10,000.
    pub queue: u32,
    /// One task's log, unless its session or request says otherwise. Default: 32 MiB.
    pub task_bytes: Size,
    /// One session's logs, unless it says otherwise. Default: 1 GiB.
    pub session_bytes: Size,
    /// All logs. Default: 10 GiB.
    pub total_bytes: Size,
    /// Whether the oldest logs of ended tasks make room when a budget is full. Default: true.
    pub evict: bool,
    /// The timeout of a task that names none. Default: 30 minutes.
    pub timeout: Duration,
    /// The longest timeout that a task may ask for. Default: 30 days.
    pub max_timeout: Duration,
    /// The time between SIGTERM and SIGKILL, unless the request says otherwise. Default: 3 seconds.
    pub grace: Duration,
    /// How long a task is kept after it ends. Default: 7 days.
    pub retention: Duration,
    /// The memory of all of a task's processes, unless its request says otherwise. Default: no limit.
    pub task_memory: Option<Size>,
    /// How many processes a task may have at once, unless its request says otherwise. Default: no limit.
    pub task_processes: Option<u32>,
    /// How many tasks may hold each of these locks at once. Any other lock has one holder.
    pub locks: BTreeMap<String, u32>,
}

const DAY: u64 = 24 * 60 * 60;

impl Default for Limits {
    fn default() -> Self {
        Self {
            slots: 256,
            session_slots: 8,
            queue: 10_000,
            task_bytes: Size(32 << 20),
            session_bytes: Size(1 << 30),
            total_bytes: Size(10 << 30),
            evict: true,
            timeout: Duration::from_secs(30 * 60),
            max_timeout: Duration::from_secs(30 * DAY),
            grace: Duration::from_secs(3),
            retention: Duration::from_secs(7 * DAY),
            task_memory: None,
            task_processes: None,
            locks: BTreeMap::new(),
        }
    }
}

impl Limits {
    pub(crate) const MAX_GRACE: Duration = Duration::from_secs(60 * 60);
    /// No program runs in less, so a smaller limit is likely to lack its unit.
    pub(crate) const MIN_MEMORY: Size = Size(1 << 20);
    /// Keeps every sum of a clock and a duration far from overflow.
    pub(crate) const MAX_DURATION: Duration = Duration::from_secs(36_525 * DAY);

    /// The first setting that is out of range: its name, and what it must be.
    #[doc(hidden)]
    pub fn fault(&self) -> Option<(&'static str, String)> {
        let counts = [
            ("slots", self.slots),
            ("session_slots", self.session_slots),
            ("task_processes", self.task_processes.unwrap_or(1)),
        ];
        let counts = counts.into_iter().chain(self.locks.values().map(|&holders| ("locks", holders)));
        if let Some((name, _)) = counts.into_iter().find(|(_, count)| *count == 0) {
            return Some((name, "must be at least 1".into()));
        }
        if self.task_memory.is_some_and(|size| size < Self::MIN_MEMORY) {
            return Some(("task_memory", format!("must be at least {}", Self::MIN_MEMORY)));
        }
        let sizes =
            [("task_bytes", self.task_bytes), ("session_bytes", self.session_bytes), ("total_bytes", self.total_bytes)];
        if let Some((name, _)) = sizes.into_iter().find(|(_, size)| !(1..=1 << 60).contains(&size.0)) {
            return Some((name, "must be from 1 byte to 1 EiB".into()));
        }
        let timeouts = [("timeout", self.timeout), ("max_timeout", self.max_timeout)];
        if let Some((name, _)) = timeouts.into_iter().find(|(_, time)| time.is_zero() || time.subsec_nanos() != 0) {
            return Some((name, "must be a whole number of seconds, at least 1".into()));
        }
        let bounds = [
            ("max_timeout", self.max_timeout, Self::MAX_DURATION),
            ("retention", self.retention, Self::MAX_DURATION),
            ("grace", self.grace, Self::MAX_GRACE),
        ];
        let (name, _, most) = bounds.into_iter().find(|(_, time, most)| time > most)?;
        Some((name, format!("must be at most {}", text::duration(most))))
    }

    pub(crate) fn check_timeout(&self, secs: u64) -> Result<u64> {
        check_range("timeout_secs", secs, 1, self.max_timeout.as_secs())
    }
}

/// Refuses a field's value, by name, unless it is from `least` to `most`.
pub fn check_range(field: &str, value: u64, least: u64, most: u64) -> Result<u64> {
    if (least..=most).contains(&value) {
        Ok(value)
    } else {
        Err(Error::invalid(format!("{field}: must be a whole number from {least} to {most}, not {value}")))
    }
}

/// Refuses a name that could not be shown as it is.
pub fn check_lock_name(name: &str) -> Result<()> {
    if name.is_empty() || text::one_line(name, text::MAX_NAME_CHARS) != name {
        let rule = "no control characters, and no space at either end";
        return Err(Error::invalid(format!("locks: a name has 1 to {} characters, {rule}", text::MAX_NAME_CHARS)));
    }
    Ok(())
}
