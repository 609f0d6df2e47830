//! Holding the task to its limits of memory and processes while there is no supervisor.

use std::time::Instant;

use super::tree::ProcessTree;
use crate::limit_watch::LimitWatch;
use crate::model::{Cause, TaskConfig};

/// Each keeper scans the process table for itself, so an idle task gets a scan only at one sample in this many.
const IDLE_SAMPLES_PER_SCAN: u32 = 8;

pub struct LimitSampler {
    watch: LimitWatch,
    samples_since_scan: u32,
    pub due: Instant,
}

impl LimitSampler {
    pub fn of(config: &TaskConfig) -> Option<Self> {
        Some(Self { watch: LimitWatch::of(config)?, samples_since_scan: 0, due: Instant::now() })
    }

    /// Returns the reason to stop the task, if there is one.
    pub fn sample(&mut self, tree: &mut dyn ProcessTree) -> Option<Cause> {
        let began = Instant::now();
        self.samples_since_scan += 1;
        let mut verdict = None;
        if self.samples_since_scan >= IDLE_SAMPLES_PER_SCAN || !self.watch.is_still_idle() {
            self.samples_since_scan = 0;
            verdict = self.watch.sample(&tree.scan());
        }
        // However slow a scan is, most of the keeper's time stays free for logging.
        self.due = Instant::now() + self.watch.pause().max(began.elapsed() * 2);
        verdict
    }
}
