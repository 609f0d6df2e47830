//! The views that a caller can ask for, and what one returns.

use serde::{Deserialize, Serialize};

use crate::model::{Result, Status, Stream, check_range};

/// The most that a view reads or returns.
pub(super) const WINDOW: u64 = 1 << 20;
const TAIL_LINES: u64 = 2000;
const TAIL_BYTES: u64 = 50 * 1024;
/// Which part of a log to read as text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    pub(super) part: Part,
    pub(crate) stream: Stream,
    pub(super) max_bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Part {
    Tail { lines: u64 },
    Ends,
    From { offset: u64 },
}

impl View {
    /// The last 2,000 lines or 50 KiB, in whole lines. When that is not all, a last line says so.
    pub fn tail() -> Self {
        Self { part: Part::Tail { lines: TAIL_LINES }, stream: Stream::Stdout, max_bytes: TAIL_BYTES }
    }

    /// Like [`View::tail`], with another number of lines, and up to 1 MiB.
    pub fn last_lines(lines: u64) -> Self {
        Self { part: Part::Tail { lines }, max_bytes: WINDOW, ..Self::tail() }
    }

    /// All of the log up to 1 MiB. Beyond that, its first and last 512 KiB and the count of bytes between them.
    pub fn ends() -> Self {
        Self { part: Part::Ends, max_bytes: WINDOW, ..Self::tail() }
    }

    /// Up to 50 KiB onward from a byte offset. Go on from [`Output::next_offset`] for no repeats and no gaps.
    pub fn offset(offset: u64) -> Self {
        Self { part: Part::From { offset }, ..Self::tail() }
    }

    /// Sets the view's size, from 1 byte to 1 MiB.
    #[must_use]
    pub fn max_bytes(self, max_bytes: u64) -> Self {
        Self { max_bytes, ..self }
    }

    /// Chooses the log, of a task whose stderr is separate.
    #[must_use]
    pub fn stream(self, stream: Stream) -> Self {
        Self { stream, ..self }
    }

    pub(crate) fn check(self, logged: u64) -> Result<()> {
        check_range("max_bytes", self.max_bytes, 1, WINDOW)?;
        match self.part {
            Part::From { offset } => check_range("offset", offset, 0, logged).map(drop),
            Part::Tail { .. } | Part::Ends => Ok(()),
        }
    }
}

impl Default for View {
    fn default() -> Self {
        Self::tail()
    }
}

/// A view of a task's log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Output {
    /// Valid UTF-8, with escape sequences and control characters removed and redraws reduced to their last state.
    pub text: String,
    /// True if the view leaves some of the log out. For an offset view: if more can be read already.
    pub truncated: bool,
    /// All that the task has logged.
    pub bytes: u64,
    /// The offset of the first byte that is still on disk.
    pub first_offset: u64,
    /// The offset to read on from.
    pub next_offset: u64,
    /// False if some of the task's output is not in the log.
    pub capture_complete: bool,
    /// The task's status when the view was taken.
    pub status: Status,
}
