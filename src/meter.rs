//! The daemon's metrics recorder.

use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::Result;
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};

const LATENCY_BUCKETS: &[f64] =
    &[0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 600.0, 3600.0];
const DURATION_BUCKETS: &[f64] =
    &[0.01, 0.1, 0.5, 1.0, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 900.0, 1800.0, 3600.0, 14_400.0, 86_400.0];
const CALLS_PER_UPKEEP: u32 = 256;

pub struct Meter {
    handle: PrometheusHandle,
    calls: AtomicU32,
}

impl Meter {
    /// Becomes the process's recorder. The supervisor must be built after this.
    pub fn install() -> Result<Self> {
        let handle = PrometheusBuilder::new()
            .set_buckets(LATENCY_BUCKETS)?
            .set_buckets_for_metric(Matcher::Full("taskward_task_duration_seconds".into()), DURATION_BUCKETS)?
            .set_buckets_for_metric(Matcher::Full("taskward_lock_wait_seconds".into()), DURATION_BUCKETS)?
            .install_recorder()?;
        Ok(Self { handle, calls: AtomicU32::new(0) })
    }

    /// Notes a call that leads to histogram samples.
    ///
    /// The exporter keeps each sample until its upkeep folds them into buckets. A timer for that would wake an idle
    /// daemon, so it is done as the work comes in.
    pub fn expect_samples(&self) {
        if self.calls.fetch_add(1, Ordering::Relaxed).is_multiple_of(CALLS_PER_UPKEEP) {
            self.handle.run_upkeep();
        }
    }

    /// Rendering does the upkeep too.
    pub fn render(&self) -> String {
        self.handle.render()
    }
}
