//! Retrying calls to NATS, with backoff.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use taskward::{Error, ErrorCode, Result};

pub const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(25))
    .with_max_delay(Duration::from_secs(1))
    .with_jitter()
    .without_max_times();

/// Repeats `attempt` while it fails with an error that `is_transient`, and logs the first failure.
pub async fn retry_while<T, F: Future<Output = Result<T>>>(
    doing: &str,
    is_transient: fn(&Error) -> bool,
    attempt: impl FnMut() -> F,
) -> Result<T> {
    let mut is_first = true;
    let warn = |error: &Error, _| {
        if std::mem::take(&mut is_first) && error.code != ErrorCode::Closed {
            tracing::warn!("cannot {doing}, and will try again: {error}");
        }
    };
    attempt.retry(PAUSES).when(is_transient).notify(warn).await
}

/// Repeats `attempt` until it works.
pub async fn retry_until_ok<T, F: Future<Output = Result<T>>>(doing: &str, mut attempt: impl FnMut() -> F) -> T {
    loop {
        if let Ok(value) = retry_while(doing, |_| true, &mut attempt).await {
            return value;
        }
    }
}
