//! The views that a caller can ask for, and what one returns.

use serde::{Deserialize, Serialize};

use crate::model::{Error, ErrorExcerpt, Result, Status, Stream, Task, check_range};

/// The most that a view returns, and that most views read.
pub(super) const WINDOW: u64 = 1 << 20;
pub(super) const DEFAULT_LINES: u64 = 2000;
const DEFAULT_BYTES: u64 = 50 * 1024;
const ERRORS_BYTES: u64 = 8000;
const MAX_CONTEXT: u64 = 100;

/// Which part of a log to read as text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    pub(crate) part: Part,
    pub(crate) stream: Stream,
    pub(crate) max_bytes: u64,
    #[serde(default, skip_serializing_if = "Redact::is_no")]
    pub(crate) redact: Redact,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Lines {
        first: u64,
        count: Option<u64>,
    },
    Errors,
    Screen,
    #[serde(untagged)]
    Window(Window),
}

/// The parts that are found by their offsets alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Window {
    Tail { lines: u64 },
    Ends,
    From { offset: u64 },
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Redact {
    #[default]
    No,
    Yes,
    /// Like results and notices.
    AsConfigured,
}

impl Redact {
    fn is_no(&self) -> bool {
        *self == Self::No
    }
}

impl View {
    fn of(part: Part, max_bytes: u64) -> Self {
        Self { part, stream: Stream::Stdout, max_bytes, redact: Redact::No }
    }

    /// The last 2,000 lines or 50 KiB, in whole lines. When that is not all, a last line says so.
    pub fn tail() -> Self {
        Self::last_lines(DEFAULT_LINES).max_bytes(DEFAULT_BYTES)
    }

    /// Like [`View::tail`], with another number of lines, and up to 1 MiB.
    pub fn last_lines(lines: u64) -> Self {
        Self::of(Part::Window(Window::Tail { lines }), WINDOW)
    }

    /// All of the log up to 1 MiB. Beyond that, its first and last 512 KiB and the count of bytes between them.
    pub fn ends() -> Self {
        Self::of(Part::Window(Window::Ends), WINDOW)
    }

    /// Up to 50 KiB onward from a byte offset. Go on from [`Output::next_offset`] for no repeats and no gaps.
    pub fn offset(offset: u64) -> Self {
        Self::of(Part::Window(Window::From { offset }), DEFAULT_BYTES)
    }

    /// Up to 2,000 lines or 50 KiB from line `first`, counted from 1. Go on from [`Output::next_line`].
    pub fn from_line(first: u64) -> Self {
        Self::of(Part::Lines { first, count: None }, DEFAULT_BYTES)
    }

    /// Like [`View::from_line`], with another number of lines, and up to 1 MiB.
    pub fn lines(first: u64, count: u64) -> Self {
        Self::of(Part::Lines { first, count: Some(count) }, WINDOW)
    }

    /// The passages that best explain a failure, within 8,000 bytes. [`Output::errors`] has them one by one.
    pub fn errors() -> Self {
        Self::of(Part::Errors, ERRORS_BYTES)
    }

    /// What the terminal of a task with `pty` shows now.
    pub fn screen() -> Self {
        Self::of(Part::Screen, WINDOW)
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

    /// Whether to mask secrets. Default: false.
    #[must_use]
    pub fn redact(self, redact: bool) -> Self {
        Self { redact: if redact { Redact::Yes } else { Redact::No }, ..self }
    }

    /// Masks secrets if the supervisor masks them in results.
    #[doc(hidden)]
    #[must_use]
    pub fn redact_as_configured(self) -> Self {
        Self { redact: Redact::AsConfigured, ..self }
    }

    pub(crate) fn check(self, logged: u64) -> Result<()> {
        check_range("max_bytes", self.max_bytes, 1, WINDOW)?;
        match self.part {
            Part::Window(Window::From { offset }) => check_range("offset", offset, 0, logged).map(drop),
            Part::Lines { first, count } => {
                check_range("from_line", first, 1, i64::MAX as u64)?;
                check_range("lines", count.unwrap_or(1), 1, i64::MAX as u64).map(drop)
            }
            Part::Window(_) | Part::Errors | Part::Screen => Ok(()),
        }
    }
}

impl Default for View {
    fn default() -> Self {
        Self::tail()
    }
}

/// A search of a log for the lines that match a regular expression.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grep {
    pub(crate) pattern: String,
    pub(crate) context: u64,
    pub(crate) view: View,
}

impl Grep {
    /// Searches the whole log, and shows the first matches that fit in 50 KiB.
    pub fn new(pattern: impl Into<String>) -> Self {
        Self { pattern: pattern.into(), context: 0, view: View::from_line(1) }
    }

    /// Also shows this many lines before and after each match, up to 100.
    #[must_use]
    pub fn context(self, context: u64) -> Self {
        Self { context, ..self }
    }

    /// Takes the first line to search, the size, the stream and the masking from a [`View::from_line`].
    #[must_use]
    pub fn within(self, view: View) -> Self {
        Self { view, ..self }
    }

    /// Returns the first line to search.
    pub(crate) fn check(&self) -> Result<u64> {
        check_range("context", self.context, 0, MAX_CONTEXT)?;
        match self.view.part {
            Part::Lines { first, count: None } => Ok(first),
            _ => Err(Error::invalid("pattern: goes only with the view `from_line`, and no `lines`")),
        }
    }
}

/// A view of a task's log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Output {
    /// Valid UTF-8, with escape sequences and control characters removed and redraws reduced to their last state.
    pub text: String,
    /// True if the view is cut, which a line in square brackets then says. For an offset view: if more can be read already.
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
    /// True if secrets were looked for and masked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
    /// The line to read or search on from, if there is more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_line: Option<u64>,
    /// For a search: how many lines match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub matches: Option<u64>,
    /// For a search: how many of those are not in `text`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub matches_left_out: Option<u64>,
    /// For the errors view: the passages that `text` shows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<ErrorExcerpt>,
}

impl Output {
    /// With no text.
    pub(crate) fn of(task: &Task) -> Self {
        let Task { bytes, first_offset, capture_complete, status, .. } = *task;
        let (text, truncated, redacted, next_line, matches, matches_left_out, errors) = Default::default();
        Self {
            text,
            truncated,
            bytes,
            first_offset,
            next_offset: bytes,
            capture_complete,
            status,
            redacted,
            next_line,
            matches,
            matches_left_out,
            errors,
        }
    }

    /// Ends the text with a line that says what it leaves out.
    pub(crate) fn cut(mut self, note: impl std::fmt::Display) -> Self {
        end_line(&mut self.text);
        Self { text: format!("{}[{note}]\n", self.text), truncated: true, ..self }
    }
}

pub(super) fn end_line(text: &mut String) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
}
