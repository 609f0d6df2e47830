use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// A moment on the wall clock, to the millisecond. It is written as RFC 3339.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String", extend("format" = "date-time")))]
#[serde(into = "String", try_from = "String")]
pub struct Timestamp(u64);

/// The end of the year 9999, where RFC 3339 ends.
const LATEST_MILLIS: u64 = 253_402_300_799_999;

impl Timestamp {
    /// The present.
    pub fn now() -> Self {
        crate::crash::skewed(SystemTime::now()).into()
    }

    /// The time from `earlier` to this moment, or zero if that is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    pub(crate) fn after(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_add(millis(duration)))
    }

    pub(crate) fn before(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(millis(duration)))
    }

    pub(crate) fn from_millis(millis: u64) -> Self {
        Self(millis.min(LATEST_MILLIS))
    }

    pub(crate) fn as_millis(self) -> u64 {
        self.0
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self::from_millis(millis(time.duration_since(UNIX_EPOCH).unwrap_or_default()))
    }
}

impl From<Timestamp> for SystemTime {
    fn from(time: Timestamp) -> Self {
        UNIX_EPOCH + Duration::from_millis(time.0)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_millis((*self).into()).fmt(f)
    }
}

impl From<Timestamp> for String {
    fn from(time: Timestamp) -> Self {
        time.to_string()
    }
}

impl TryFrom<String> for Timestamp {
    type Error = super::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let time = humantime::parse_rfc3339(&text);
        time.map(Self::from)
            .map_err(|error| super::Error::invalid(format!("{text:?} is not an RFC 3339 time: {error}")))
    }
}

/// Nanoseconds on the system's monotonic clock, which all processes share until the machine restarts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MonotonicTime(pub u64);

/// When something happened, in a form that a step of the wall clock cannot put out of order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    pub wall: Timestamp,
    /// `None` if it comes from the first release, or from an earlier boot.
    pub monotonic: Option<MonotonicTime>,
}

impl Moment {
    pub fn now() -> Self {
        Self::ago(Duration::ZERO)
    }

    pub fn ago(duration: Duration) -> Self {
        let now = Duration::try_from(rustix::time::clock_gettime(rustix::time::ClockId::Monotonic)).unwrap_or_default();
        let nanos = now.saturating_sub(duration).as_nanos().try_into().unwrap_or(u64::MAX);
        Self { wall: Timestamp::now().before(duration), monotonic: Some(MonotonicTime(nanos)) }
    }

    /// By the wall clock only if one of the two has no monotonic time.
    pub fn is_before(self, other: Self) -> bool {
        self.monotonic.zip(other.monotonic).map_or(self.wall < other.wall, |(own, others)| own < others)
    }
}
