//! A task's watch: it tells of matches at a bounded rate, and counts those that it could not tell.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::{Patterns, Search};
use crate::feed::Watcher;
use crate::model::{Position, Result, Task, Timestamp, Untold, WatchRecord};

/// The least time between two events of one task.
const WINDOW: Duration = Duration::from_secs(10);
/// How long a task's result waits for a watch that is behind.
const LAST_LOOK: Duration = Duration::from_secs(5);

/// What one `task.matched` event tells, and how far the logs had been searched for it.
pub struct Matches {
    pub lines: Vec<String>,
    pub untold: Untold,
    pub positions: Vec<Position>,
}

pub struct Watch<T> {
    search: Search,
    window_ends: Instant,
    /// Stores an event.
    tell: T,
}

impl<T: Fn(Matches) -> F, F: Future<Output = Result<()>>> Watch<T> {
    /// Goes on from the last event that was stored.
    pub async fn resume(task: &Task, record: WatchRecord, tell: T) -> Result<Self> {
        let patterns = Patterns::compile("watch", record.patterns).await?;
        let left = record.told_at.map_or(Duration::ZERO, |at| WINDOW.saturating_sub(Timestamp::now().since(at)));
        Ok(Self { search: Search::new(task, patterns, &record.positions), window_ends: Instant::now() + left, tell })
    }

    /// Runs until the task has `ended` and the rest of its output is searched. Returns what is left untold.
    pub async fn run(mut self, mut progress: Watcher, mut ended: oneshot::Receiver<Task>) -> Option<Untold> {
        let task = loop {
            tokio::select! {
                biased;
                task = &mut ended => break task.ok()?,
                now = self.search.next_work(&mut progress) => self.search.step(&now?).await,
                () = tokio::time::sleep_until(self.window_ends), if self.search.has_found() => {}
            }
            self.tell_if_due().await;
        };
        let began = Instant::now();
        self.search.catch_up(&task, |_| began.elapsed() >= LAST_LOOK).await;
        self.tell_if_due().await;
        let Search { found, unsearched_bytes, .. } = &self.search;
        Some(Untold {
            held_back: found.lines.len() as u64 + found.more,
            unsearched_bytes: unsearched_bytes + self.search.bytes_behind(),
        })
    }

    /// If the store refuses, the matches are kept for the next window.
    async fn tell_if_due(&mut self) {
        let search = &mut self.search;
        if !search.has_found() || Instant::now() < self.window_ends {
            return;
        }
        let untold = Untold { held_back: search.found.more, unsearched_bytes: search.unsearched_bytes };
        let matches = Matches { lines: search.found.lines.clone(), untold, positions: search.positions() };
        if (self.tell)(matches).await.is_ok() {
            (search.found, search.unsearched_bytes) = Default::default();
        }
        self.window_ends = Instant::now() + WINDOW;
    }
}
