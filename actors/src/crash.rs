//! Mishaps that a test can bring about. They do nothing without the `crash-points` feature.

use std::time::{Duration, SystemTime};

/// Dies, as by `kill -9`, if `TASKWARD_CRASH_AT` names this point.
pub fn point(name: &str) {
    if cfg!(feature = "crash-points") && std::env::var_os("TASKWARD_CRASH_AT").is_some_and(|at| at == name) {
        let _ = nix::sys::signal::raise(nix::sys::signal::Signal::SIGKILL);
    }
}

/// Sets the wall clock wrong, by the seconds in the file that `TASKWARD_CLOCK_ERROR` names.
pub fn skewed(time: SystemTime) -> SystemTime {
    let read = || std::fs::read_to_string(std::env::var_os("TASKWARD_CLOCK_ERROR")?).ok()?.parse::<i64>().ok();
    match cfg!(feature = "crash-points").then(read).flatten() {
        Some(secs @ ..0) => time - Duration::from_secs(secs.unsigned_abs()),
        Some(secs) => time + Duration::from_secs(secs.unsigned_abs()),
        None => time,
    }
}
