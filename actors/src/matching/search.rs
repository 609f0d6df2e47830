//! Follows a task's logs with a scanner each, in steps that run off the async threads.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::Instant;

use super::Patterns;
use super::scanner::{Found, Scanner};
use crate::feed::{Progress, Watcher};
use crate::job::blocking;
use crate::log::KeptFile;
use crate::model::{LinePart, Overflow, Position, Stream, Task};

/// Small enough that the slowest pattern still lets a step end soon.
const STEP_BYTES: u64 = 64 * 1024;
/// How long an unfinished line is given to be finished, so that it is told whole. It also keeps a line that grows a
/// byte at a time from being matched again for each byte.
const TAIL_PATIENCE: Duration = Duration::from_millis(50);

pub struct Search {
    patterns: Patterns,
    cursors: Vec<Cursor>,
    pub found: Found,
    /// Output that was gone, or could not be read, when its turn came.
    pub unsearched_bytes: u64,
}

struct Cursor {
    path: PathBuf,
    overflow: Overflow,
    scanner: Scanner,
    /// The size of the log, as last heard.
    size: u64,
    /// The start of an unfinished line, and when to match it.
    tail: Option<(Position, Instant)>,
}

impl Search {
    /// Begins at `positions`, or with none at the start.
    pub fn new(task: &Task, patterns: Patterns, positions: &[Position]) -> Self {
        let cursor = |(stream, path, _): (Stream, &Path, _)| {
            let scanner = Scanner::at(positions.get(stream as usize).copied().unwrap_or_default());
            Cursor { path: path.into(), overflow: task.overflow, scanner, size: 0, tail: None }
        };
        let cursors = task.logs().map(cursor).collect();
        Self { patterns, cursors, found: Found::default(), unsearched_bytes: 0 }
    }

    pub fn positions(&self) -> Vec<Position> {
        self.cursors.iter().map(|cursor| cursor.scanner.position()).collect()
    }

    pub fn has_found(&self) -> bool {
        !self.found.lines.is_empty()
    }

    /// Sleeps until a step has something to do or the task has ended. `None` if the registry is gone.
    ///
    /// This can be dropped midway, which [`Self::step`] cannot.
    pub async fn next_work(&self, progress: &mut Watcher) -> Option<Progress> {
        let has_news = |now: &Progress| {
            let mut logs = self.cursors.iter().zip(sizes_now(now));
            now.end.is_some() || logs.any(|(cursor, size)| size > cursor.scanner.next_offset())
        };
        let Some(due) = self.cursors.iter().filter_map(|cursor| Some(cursor.tail?.1)).min() else {
            return progress.until(has_news).await;
        };
        let _ = tokio::time::timeout_at(due, progress.until(has_news)).await;
        progress.until(|_| true).await
    }

    /// Searches a little further.
    pub async fn step(&mut self, now: &Progress) {
        self.hear(sizes_now(now));
        self.advance(false).await;
    }

    /// Searches all that `task` has logged, with no patience for an unfinished line, until `is_enough` after a step.
    pub async fn catch_up(&mut self, task: &Task, is_enough: impl Fn(&Self) -> bool) {
        self.hear(task.logs().map(|(_, _, extent)| extent.bytes));
        self.advance(true).await;
        while self.bytes_behind() > 0 && !is_enough(self) {
            self.advance(true).await;
        }
    }

    pub fn bytes_behind(&self) -> u64 {
        self.cursors.iter().map(|cursor| cursor.size.saturating_sub(cursor.scanner.next_offset())).sum()
    }

    fn hear(&mut self, sizes: impl IntoIterator<Item = u64>) {
        self.cursors.iter_mut().zip(sizes).for_each(|(cursor, size)| cursor.size = size);
    }

    async fn advance(&mut self, is_last: bool) {
        let (mut cursors, mut found) = (std::mem::take(&mut self.cursors), std::mem::take(&mut self.found));
        let (patterns, now) = (self.patterns.clone(), Instant::now());
        let skipped;
        (self.cursors, self.found, skipped) = blocking(move || {
            let mut skipped = 0;
            for cursor in &mut cursors {
                skipped += cursor.read_on(&patterns, &mut found);
                cursor.tend_tail(now, is_last, &patterns, &mut found);
            }
            (cursors, found, skipped)
        })
        .await;
        self.unsearched_bytes += skipped;
    }
}

fn sizes_now(now: &Progress) -> [u64; 2] {
    [Stream::Stdout, Stream::Stderr].map(|stream| now.extent(stream).bytes)
}

impl Cursor {
    /// Returns how many bytes it had to pass over.
    fn read_on(&mut self, patterns: &Patterns, found: &mut Found) -> u64 {
        let wanted = self.scanner.next_offset();
        if wanted >= self.size {
            return 0;
        }
        let read = KeptFile::open(&self.path, self.overflow).and_then(|log| {
            let from = log.first_offset().clamp(wanted, self.size);
            log.read(from, self.size.min(from + STEP_BYTES))
        });
        // A log that is gone or unreadable is its task's failure, and must not keep a search spinning.
        let moved_on = read.ok().filter(|(start, raw)| *start > wanted || !raw.is_empty());
        let (start, raw) = moved_on.unwrap_or((self.size, Default::default()));
        if start > wanted {
            self.scanner.match_tail(patterns, found);
            self.scanner = Scanner::at(Position { offset: start, part: LinePart::Middle });
        }
        self.scanner.feed(&raw, patterns, found);
        start - wanted
    }

    fn tend_tail(&mut self, now: Instant, is_last: bool, patterns: &Patterns, found: &mut Found) {
        let start = self.scanner.position();
        let due = self.tail.filter(|&(line, _)| line == start).map_or(now + TAIL_PATIENCE, |(_, due)| due);
        if self.scanner.next_offset() >= self.size && (is_last || due <= now) {
            self.scanner.match_tail(patterns, found);
        }
        self.tail = self.scanner.has_fresh_tail().then_some((start, due));
    }
}
