//! The state machine, with no process and no clock.

mod adoption;
mod results;
mod sequences;
mod table;

use std::time::Duration;

use super::{
    DRAIN, Effect, Event, Exit, FLUSH, Facts, GIVE_UP_AFTER, LeftoverProcesses, Leftovers, Phase, ProcessLife,
};
use crate::model::{Cause, Moment, MonotonicTime, Signal, Status, Task, Timestamp, Usage};

const GRACE: Duration = Duration::from_secs(7);
const USAGE: Usage = Usage { cpu_secs: 1.5, peak_memory_bytes: 4096, memory_bytes: None, processes: None };

fn at(millis: u64) -> Timestamp {
    Timestamp::from_millis(millis)
}

/// As the first release reports it, with no monotonic time.
fn moment(millis: u64) -> Moment {
    Moment { wall: at(millis), monotonic: None }
}

fn cause(status: Status, millis: u64) -> Cause {
    Cause {
        status,
        kind: None,
        reason: format!("{status} at {millis}"),
        at: at(millis),
        at_monotonic: None,
        first_failure: None,
    }
}

/// The task that `facts` make of one that started at 2 ms and was being stopped.
fn result(facts: &Facts) -> Task {
    let running = serde_json::json!({
        "id": "0123456789ab", "session": "default", "name": "job", "command": "job", "cwd": "/",
        "status": "running", "stopping": true, "created_at": at(1), "started_at": at(2), "timeout_secs": 60,
        "bytes": 0, "capture_complete": true, "log_path": "/log", "log_evicted": false,
        "leftover_processes": 0, "leftover_programs": [], "labels": {}, "launcher": "direct",
    });
    let mut task = serde_json::from_value(running).unwrap();
    facts.conclude(&mut task);
    task
}
