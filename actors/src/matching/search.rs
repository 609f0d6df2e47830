//! Follows a task's logs, with one scanner for each.
//!
//! The matching runs in batches on another thread. A caller never waits long for a batch, and a batch that it stops
//! waiting for changes nothing: its output still counts as unsearched. So no pattern can delay a stop or a timeout.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::patterns::Patterns;
use super::scanner::{Found, Scanner};
use super::threads::run_batch;
use crate::feed::{Progress, Watcher};
use crate::log::{KeptFile, Masking};
use crate::model::{LinePart, Overflow, Position, Stream, Task};
use crate::redact::Redactor;

/// The most that one batch reads of each log.
const BATCH_BYTES: u64 = 64 * 1024;
/// A batch leaves a log once it has spent this long on it.
const BATCH_TIME: Duration = Duration::from_millis(20);
const BYTES_BETWEEN_CLOCK_CHECKS: usize = 1024;
/// The longest that a step waits for its batch. The next step goes on waiting for the same one.
const STEP_TIME: Duration = Duration::from_millis(50);
/// How long an unfinished line may wait for its end, so that it is reported whole. This also keeps a line that grows a
/// byte at a time from being matched again for each byte.
const TAIL_DELAY: Duration = Duration::from_millis(50);

pub struct Search {
    patterns: Patterns,
    redactor: Redactor,
    cursors: Vec<Cursor>,
    /// The batch that is running.
    batch: Option<AbortOnDropHandle<Batch>>,
    pub found: Found,
    /// Output that had been dropped, or could not be read, when the search reached it.
    pub unsearched_bytes: u64,
}

/// How far one log has been searched.
#[derive(Clone)]
struct Cursor {
    path: PathBuf,
    overflow: Overflow,
    scanner: Scanner,
    /// The last known size of the log.
    size: u64,
    /// The start of an unfinished line, and when to match it.
    tail: Option<(Position, Instant)>,
}

/// A copy of the cursors that another thread advances, with what it finds on the way.
struct Batch {
    cursors: Vec<Cursor>,
    found: Found,
    skipped_bytes: u64,
}

impl Search {
    /// Begins at `positions`. A log that has no position is searched from its start.
    ///
    /// The patterns see the output as it is, and the lines that are found are masked.
    pub fn new(task: &Task, patterns: Patterns, positions: &[Position], redactor: Redactor) -> Self {
        let cursor = |(stream, path, _): (Stream, &Path, _)| {
            let scanner = Scanner::at(positions.get(stream as usize).copied().unwrap_or_default());
            Cursor { path: path.into(), overflow: task.overflow, scanner, size: 0, tail: None }
        };
        let cursors = task.logs().map(cursor).collect();
        Self { patterns, redactor, cursors, batch: None, found: Found::default(), unsearched_bytes: 0 }
    }

    pub fn positions(&self) -> Vec<Position> {
        self.cursors.iter().map(|cursor| cursor.scanner.position()).collect()
    }

    pub fn has_found(&self) -> bool {
        !self.found.lines.is_empty()
    }

    /// Sleeps until a step has something to do or the task has ended. `None` if the registry is gone.
    pub async fn next_work(&self, progress: &mut Watcher) -> Option<Progress> {
        let has_work = |now: &Progress| {
            let mut logs = self.cursors.iter().zip(log_sizes(now));
            self.batch.is_some() || now.end.is_some() || logs.any(|(cursor, size)| size > cursor.scanner.next_offset())
        };
        let Some(due) = self.cursors.iter().filter_map(|cursor| Some(cursor.tail?.1)).min() else {
            return progress.until(has_work).await;
        };
        let _ = tokio::time::timeout_at(due, progress.until(has_work)).await;
        progress.until(|_| true).await
    }

    /// Searches a little further. It returns within [`STEP_TIME`], and is cancel safe.
    pub async fn step(&mut self, now: &Progress) {
        self.set_sizes(log_sizes(now));
        self.advance(false).await;
    }

    /// Searches all that `task` has logged, an unfinished last line too, or stops after a step if `is_enough`.
    /// It is cancel safe.
    pub async fn catch_up(&mut self, task: &Task, is_enough: impl Fn(&Self) -> bool) {
        self.set_sizes(task.logs().map(|(_, _, extent)| extent.bytes));
        while self.bytes_behind() > 0 {
            self.advance(true).await;
            if is_enough(self) {
                return;
            }
        }
    }

    /// How much of the known output has yet to be matched.
    pub fn bytes_behind(&self) -> u64 {
        self.cursors.iter().map(|cursor| cursor.size.saturating_sub(cursor.scanner.searched_offset())).sum()
    }

    fn set_sizes(&mut self, sizes: impl IntoIterator<Item = u64>) {
        self.cursors.iter_mut().zip(sizes).for_each(|(cursor, size)| cursor.size = size);
    }

    async fn advance(&mut self, match_tails_now: bool) {
        let running = self.batch.get_or_insert_with(|| {
            let batch = Batch { cursors: self.cursors.clone(), found: Found::default(), skipped_bytes: 0 };
            AbortOnDropHandle::new(tokio::spawn(batch.run(
                self.patterns.clone(),
                self.redactor.clone(),
                match_tails_now,
            )))
        });
        let Ok(finished) = tokio::time::timeout(STEP_TIME, running).await else { return };
        self.batch = None;
        let batch = match finished.map_err(tokio::task::JoinError::try_into_panic) {
            Ok(batch) => batch,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and will drop this future.
            Err(Err(_)) => std::future::pending().await,
        };
        for (cursor, advanced) in self.cursors.iter_mut().zip(batch.cursors) {
            *cursor = Cursor { size: cursor.size, ..advanced };
        }
        self.found.append(batch.found);
        self.unsearched_bytes += batch.skipped_bytes;
    }
}

fn log_sizes(now: &Progress) -> [u64; 2] {
    [Stream::Stdout, Stream::Stderr].map(|stream| now.extent(stream).bytes)
}

impl Batch {
    async fn run(mut self, patterns: Patterns, redactor: Redactor, match_tails_now: bool) -> Self {
        let (same_patterns, now) = (patterns.clone(), Instant::now());
        let search = move || {
            for cursor in &mut self.cursors {
                self.skipped_bytes += cursor.search_new_output(&patterns, &mut self.found);
                cursor.match_tail_if_due(now, match_tails_now, &patterns, &mut self.found);
                if redactor.is_on() {
                    self.found.mask(|start, end| cursor.read_masked(start, end, &redactor));
                }
            }
            self
        };
        run_batch(&same_patterns, search).await
    }
}

impl Cursor {
    fn read_masked(&self, start: u64, end: u64, redactor: &Redactor) -> io::Result<(u64, Bytes)> {
        let masking = Masking { redactor: redactor.clone(), logged: self.size, may_end_midway: true };
        masking.read(&KeptFile::open(&self.path, self.overflow)?, start, end)
    }

    /// Returns how many bytes it had to skip.
    fn search_new_output(&mut self, patterns: &Patterns, found: &mut Found) -> u64 {
        let wanted = self.scanner.next_offset();
        if wanted >= self.size {
            return 0;
        }
        let read = KeptFile::open(&self.path, self.overflow).and_then(|log| {
            let from = log.first_offset().clamp(wanted, self.size);
            log.read(from, self.size.min(from + BATCH_BYTES))
        });
        // A log that is gone or unreadable is skipped to its end, so that the search does not retry for ever.
        let read = read.ok().filter(|(start, raw)| *start > wanted || !raw.is_empty());
        let (start, raw) = read.unwrap_or((self.size, Default::default()));
        if start > wanted {
            self.scanner.match_tail(patterns, found);
            self.scanner = Scanner::at(Position { offset: start, part: LinePart::Middle });
        }
        let began = std::time::Instant::now();
        for chunk in raw.chunks(BYTES_BETWEEN_CLOCK_CHECKS) {
            self.scanner.feed(chunk, patterns, found);
            if began.elapsed() >= BATCH_TIME {
                break;
            }
        }
        start - wanted
    }

    fn match_tail_if_due(&mut self, now: Instant, is_forced: bool, patterns: &Patterns, found: &mut Found) {
        let start = self.scanner.position();
        let due = self.tail.filter(|&(line, _)| line == start).map_or(now + TAIL_DELAY, |(_, due)| due);
        let is_at_end = self.scanner.next_offset() >= self.size;
        if is_at_end && self.scanner.has_unsearched_tail() && (is_forced || due <= now) {
            self.scanner.match_tail(patterns, found);
        }
        self.tail = self.scanner.has_unsearched_tail().then_some((start, due));
    }
}
