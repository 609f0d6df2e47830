//! A task's watch: it reports matching lines at a limited rate, and counts those that it could not report.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::patterns::Patterns;
use super::search::Search;
use crate::feed::Watcher;
use crate::model::{Position, Result, Status, Task, Timestamp, Untold, WatchRecord};
use crate::redact::Redactor;

/// The least time between two events of one task.
const WINDOW: Duration = Duration::from_secs(10);
/// How long a task's result waits for a watch that is behind.
const FINAL_SEARCH: Duration = Duration::from_secs(5);
/// The same for a task that was stopped, whose caller is waiting.
const FINAL_SEARCH_AFTER_STOP: Duration = Duration::from_millis(250);

/// The content of one `task.matched` event, and how far the logs had been searched for it.
pub struct Matches {
    pub lines: Vec<String>,
    pub untold: Untold,
    pub positions: Vec<Position>,
}

pub struct Watch<T> {
    search: Search,
    window_ends: Instant,
    store_event: T,
}

impl<T: Fn(Matches) -> F, F: Future<Output = Result<()>>> Watch<T> {
    /// Continues from the last event that was stored.
    pub async fn resume(task: &Task, record: WatchRecord, redactor: Redactor, store_event: T) -> Result<Self> {
        let patterns = Patterns::compile_stored(record.patterns).await?;
        let left = record.told_at.map_or(Duration::ZERO, |at| WINDOW.saturating_sub(Timestamp::now().since(at)));
        Ok(Self {
            search: Search::new(task, patterns, &record.positions, redactor),
            window_ends: Instant::now() + left,
            store_event,
        })
    }

    /// Runs until the task has `ended` and the rest of its output is searched. Returns what no event reported.
    pub async fn run(mut self, mut progress: Watcher, mut ended: oneshot::Receiver<Task>) -> Option<Untold> {
        let task = loop {
            tokio::select! {
                biased;
                task = &mut ended => break task.ok()?,
                now = self.search.next_work(&mut progress) => self.search.step(&now?).await,
                () = tokio::time::sleep_until(self.window_ends), if self.search.has_found() => {}
            }
            self.report_if_due().await;
        };
        // A stop can also arrive now, for a task whose command has just exited.
        let stopped = async {
            if task.status != Status::Cancelled {
                progress.until(|now| now.stop.is_some()).await;
            }
            tokio::time::sleep(FINAL_SEARCH_AFTER_STOP).await;
        };
        tokio::select! {
            biased;
            () = self.search.catch_up(&task, |_| false) => {}
            () = stopped => {}
            () = tokio::time::sleep(FINAL_SEARCH) => {}
        }
        self.report_if_due().await;
        let Search { found, unsearched_bytes, .. } = &self.search;
        Some(Untold {
            held_back: found.lines.len() as u64 + found.more,
            unsearched_bytes: unsearched_bytes + self.search.bytes_behind(),
        })
    }

    /// If the store refuses, the matches are kept for the next window.
    async fn report_if_due(&mut self) {
        let search = &mut self.search;
        if !search.has_found() || Instant::now() < self.window_ends {
            return;
        }
        let untold = Untold { held_back: search.found.more, unsearched_bytes: search.unsearched_bytes };
        let matches = Matches { lines: search.found.lines.clone(), untold, positions: search.positions() };
        if (self.store_event)(matches).await.is_ok() {
            (search.found, search.unsearched_bytes) = Default::default();
        }
        self.window_ends = Instant::now() + WINDOW;
    }
}
