//! The time that retention goes by. A clock that is set forward by mistake must not expire every result.

use std::time::Duration;

use crate::model::Timestamp;
use crate::os::process::uptime;

/// Adjustments this small are believed at once.
const DRIFT: Duration = Duration::from_secs(60);

/// The wall clock, except that a jump forward is believed only once it has stood for a while.
pub struct SteadyClock {
    /// The last reading that was believed, and the uptime then.
    last_believed: (Timestamp, Duration),
    doubted_since: Option<Duration>,
}

impl SteadyClock {
    pub fn new() -> Self {
        Self { last_believed: (Timestamp::now(), uptime()), doubted_since: None }
    }

    pub fn now(&mut self, trust_after: Duration) -> Timestamp {
        self.read(Timestamp::now(), uptime(), trust_after)
    }

    fn read(&mut self, wall: Timestamp, uptime: Duration, trust_after: Duration) -> Timestamp {
        let steady = self.last_believed.0.after(uptime.saturating_sub(self.last_believed.1));
        if wall.since(steady) > DRIFT && uptime.saturating_sub(*self.doubted_since.get_or_insert(uptime)) < trust_after
        {
            return steady;
        }
        *self = Self { last_believed: (wall, uptime), doubted_since: None };
        wall
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads a clock that began at second 5,000 at each of these wall times and uptimes.
    fn readings<const N: usize>(moments: [(u64, u64); N]) -> [u64; N] {
        let at = |secs: u64| Timestamp::from_millis(secs * 1000);
        let mut clock = SteadyClock { last_believed: (at(5000), Duration::ZERO), doubted_since: None };
        let trust_after = Duration::from_secs(100);
        moments.map(|(wall, uptime)| clock.read(at(wall), Duration::from_secs(uptime), trust_after).as_millis() / 1000)
    }

    #[test]
    fn a_jump_forward_is_believed_only_after_it_has_stood() {
        assert_eq!(readings([(9010, 10), (9109, 109), (9110, 110), (9111, 111)]), [5010, 5109, 9110, 9111]);
    }

    #[test]
    fn a_jump_that_is_taken_back_is_forgotten() {
        assert_eq!(readings([(9010, 10), (5020, 20), (9200, 200)]), [5010, 5020, 5200]);
    }

    #[test]
    fn drift_and_a_jump_back_are_believed_at_once_and_the_correction_of_one_is_not() {
        assert_eq!(readings([(5040, 10), (20, 20), (5030, 30)]), [5040, 20, 30]);
    }
}
