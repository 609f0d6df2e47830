//! Sampling a task that has a limit of memory or processes.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::table;
use crate::job::blocking;
use crate::limit_watch::LimitWatch;
use crate::membership::members;
use crate::model::{Cause, ProcessIdentity, TaskId};

/// Returns once the task is past a limit.
pub async fn watch_limits(mut watch: LimitWatch, task: TaskId, identity: ProcessIdentity) -> Cause {
    loop {
        tokio::time::sleep(until_next_multiple(watch.pause())).await;
        let members = members(&*table::current().await, &task, &identity);
        let verdict;
        (verdict, watch) = blocking(move || (watch.sample(&members), watch)).await;
        if let Some(cause) = verdict {
            return cause;
        }
    }
}

/// All tasks count from one moment, so that they wake together and share a scan.
fn until_next_multiple(pause: Duration) -> Duration {
    static FIRST_CALL: LazyLock<Instant> = LazyLock::new(Instant::now);
    pause - Duration::from_nanos((FIRST_CALL.elapsed().as_nanos() % pause.as_nanos()) as u64)
}
