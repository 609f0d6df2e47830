//! How long, and how often, a client tries again.

use std::time::Duration;

use backon::ExponentialBuilder;

/// How long a call waits for a daemon to come back.
pub const RECONNECT_TIMEOUT: Duration = Duration::from_secs(30);

pub fn backoff() -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(2))
        .with_max_delay(Duration::from_millis(250))
        .without_max_times()
        .with_total_delay(Some(RECONNECT_TIMEOUT))
}
