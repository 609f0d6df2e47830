//! Measuring the status of unrelated tasks while something else goes on.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::daemon::Daemon;
use crate::measure::{Figure, millis, percentile, wait_until};

const INTERVAL_MS: f64 = 10.0;
const TARGET_MS: f64 = 100.0;

/// Keeps a lasting fault in place for long enough to measure it.
pub fn hold() {
    thread::sleep(Duration::from_secs(3));
}

/// A running and a finished task in a session of their own. The daemon has one in memory and the other in its store.
pub struct Probe<'a> {
    daemon: &'a Daemon,
    tasks: [String; 2],
}

impl<'a> Probe<'a> {
    pub fn new(daemon: &'a Daemon) -> Result<Self> {
        let mut api = daemon.connect()?;
        let finished = api.start(json!({"argv": ["true"], "session": "unrelated"}))?;
        api.await_success(&finished)?;
        let running = api.start(json!({"argv": ["sleep", "600"], "session": "unrelated"}))?;
        Ok(Self { daemon, tasks: [finished, running] })
    }

    /// Asks for a status every 10 ms for as long as `fault` runs.
    pub fn measure(&self, what: &str, fault: impl FnOnce() -> Result<()>) -> Result<Vec<Figure>> {
        let is_over = AtomicBool::new(false);
        let (samples, took) = thread::scope(|scope| {
            let probe = scope.spawn(|| self.sample_until(&is_over));
            let took = millis(fault);
            is_over.store(true, Ordering::Relaxed);
            anyhow::Ok((probe.join().expect("the probe does not panic")?, took?))
        })?;
        let slowest = samples.iter().copied().fold(0.0, f64::max);
        let what = format!("{what} ({:.1} s; slowest status {slowest:.0} ms), 99th percentile, ms", took / 1e3);
        Ok(vec![Figure::at_most(what, percentile(samples, 99), TARGET_MS)])
    }

    fn sample_until(&self, is_over: &AtomicBool) -> Result<Vec<f64>> {
        let mut samples = Vec::new();
        for task in self.tasks.iter().cycle() {
            // Each call connects, as the command line does. One that is refused counts until it is answered.
            let status = || Ok(self.daemon.connect().and_then(|mut api| api.get(task)).is_ok());
            let took = millis(|| wait_until("a status is answered", status))?;
            // A stall also delays the calls that were due during it. Counted once, it would hide above the percentile.
            samples.extend(std::iter::successors(Some(took), |last| Some(last - INTERVAL_MS).filter(|&ms| ms > 0.0)));
            if is_over.load(Ordering::Relaxed) {
                break;
            }
            thread::sleep(Duration::from_secs_f64((INTERVAL_MS - took).max(0.0) / 1e3));
        }
        Ok(samples)
    }
}
