//! The views of a log. None of them reads more than about 1 MiB, however long the log is.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::clean::{self, Line, clean_text};
use crate::model::{Result, Size, Status, Task, check_range};

/// The most that a view reads or returns.
const WINDOW: u64 = 1 << 20;
const TAIL_LINES: u64 = 2000;
const TAIL_BYTES: u64 = 50 * 1024;
/// How far a page may run past a tiny `max_bytes` to hold one whole character or escape sequence.
const LONGEST_SEQUENCE: u64 = 1024;

/// Which part of a log to read as text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct View {
    part: Part,
    max_bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Part {
    Tail { lines: u64 },
    Ends,
    From { offset: u64 },
}

impl View {
    /// The last 2,000 lines or 50 KiB, in whole lines. When that is not all, a last line says so.
    pub fn tail() -> Self {
        Self { part: Part::Tail { lines: TAIL_LINES }, max_bytes: TAIL_BYTES }
    }

    /// Like [`View::tail`], with another number of lines, and up to 1 MiB.
    pub fn last_lines(lines: u64) -> Self {
        Self { part: Part::Tail { lines }, max_bytes: WINDOW }
    }

    /// All of the log up to 1 MiB. Beyond that, its first and last 512 KiB and the count of bytes between them.
    pub fn ends() -> Self {
        Self { part: Part::Ends, max_bytes: WINDOW }
    }

    /// Up to 50 KiB onward from a byte offset. Go on from [`Output::next_offset`] for no repeats and no gaps.
    pub fn offset(offset: u64) -> Self {
        Self { part: Part::From { offset }, max_bytes: TAIL_BYTES }
    }

    /// Sets the view's size, from 1 byte to 1 MiB.
    #[must_use]
    pub fn max_bytes(self, max_bytes: u64) -> Self {
        Self { max_bytes, ..self }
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

/// The end of a log, for a notice.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Excerpt {
    pub text: String,
    /// The bytes of log before the text, if any were cut.
    pub cut: Option<u64>,
}

/// A log as far as it had been written when its task was looked at.
pub struct LogFile {
    file: File,
    path: PathBuf,
    size: u64,
    growing: bool,
}

struct Page {
    text: String,
    truncated: bool,
    next_offset: u64,
}

/// How much of a log's end to keep.
struct Keep {
    lines: u64,
    amount: u64,
    weigh: fn(char) -> usize,
    whole_lines: bool,
}

struct End {
    excerpt: Excerpt,
    lines: u64,
    starts_mid_line: bool,
    next_offset: u64,
}

impl LogFile {
    pub fn open(task: &Task) -> io::Result<Self> {
        Self::at(task.log_path.clone(), task.bytes, !task.status.is_final())
    }

    pub fn at(path: PathBuf, size: u64, growing: bool) -> io::Result<Self> {
        Ok(Self { file: File::open(&path)?, path, size, growing })
    }

    /// Reads `view` of the task's log, or says that the log is gone.
    pub fn view(task: &Task, view: View) -> io::Result<Output> {
        let (page, first_offset) = match Self::open(task) {
            Ok(log) => (log.page(view)?, 0),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let how = if task.log_evicted { "was evicted" } else { "has been removed" };
                let text = format!("[the log of {} {how}; a wait still returns its end]\n", Size(task.bytes));
                (Page { text, truncated: task.bytes > 0, next_offset: task.bytes }, task.bytes)
            }
            Err(error) => return Err(error),
        };
        let Page { text, truncated, next_offset } = page;
        let Task { bytes, capture_complete, status, .. } = *task;
        Ok(Output { text, truncated, bytes, first_offset, next_offset, capture_complete, status })
    }

    /// The end of the task's log, for its notice. A log that cannot be read must not hold up a result.
    pub async fn excerpt_of(task: &Task, chars: u32) -> Excerpt {
        if task.bytes == 0 {
            return Excerpt::default();
        }
        let (path, size, growing) = (task.log_path.clone(), task.bytes, !task.status.is_final());
        let read = crate::job::blocking(move || Self::at(path, size, growing)?.excerpt(chars)).await;
        read.unwrap_or(Excerpt { text: String::new(), cut: Some(size) })
    }

    /// The last `chars` characters of cleaned text.
    pub fn excerpt(&self, chars: u32) -> io::Result<Excerpt> {
        Ok(self.end(&Keep { lines: u64::MAX, amount: chars.into(), weigh: |_| 1, whole_lines: false })?.excerpt)
    }

    /// The raw bytes from `start` to `end`, or fewer if the file is shorter.
    pub fn read(&self, start: u64, end: u64) -> io::Result<Bytes> {
        let mut file = &self.file;
        let length = end.saturating_sub(start);
        let mut bytes = Vec::with_capacity(length as usize);
        file.seek(SeekFrom::Start(start))?;
        file.take(length).read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }

    /// Reads from the first character that begins at or after `start`. Returns that offset too.
    fn read_aligned(&self, start: u64, end: u64) -> io::Result<(u64, Bytes)> {
        let lookback = start.min(3);
        let raw = self.read(start - lookback, end)?;
        let skip = clean::next_character(&raw, raw.len().min(lookback as usize));
        Ok((start - lookback + skip as u64, raw.slice(skip..)))
    }

    /// Reads to the log's end, holding back a character that is still being written.
    ///
    /// An escape sequence across `start` is read whole, as its second half alone would pass for text.
    fn read_to_end(&self, start: u64) -> io::Result<(u64, Bytes)> {
        let lookback = start.min(LONGEST_SEQUENCE);
        let raw = self.read(start - lookback, self.size)?;
        let skip = clean::whole_sequences(&raw[..clean::next_character(&raw, raw.len().min(lookback as usize))]);
        let (start, mut raw) = (start - lookback + skip as u64, raw.slice(skip..));
        if self.growing {
            raw.truncate(clean::whole_characters(&raw));
        }
        Ok((start, raw))
    }

    fn page(&self, view: View) -> io::Result<Page> {
        match view.part {
            Part::Tail { lines } => self.tail(lines, view.max_bytes),
            Part::Ends => self.ends(view.max_bytes),
            Part::From { offset } => self.onward(offset, view.max_bytes),
        }
    }

    /// The offset at which a reader of `raw`, which begins at `start` and reaches the log's end, should go on.
    fn resume_at(&self, start: u64, raw: &[u8]) -> u64 {
        start + if self.growing { clean::whole_sequences(raw) } else { raw.len() } as u64
    }

    /// Walks back from the end, line by line, so that only what is kept gets cleaned.
    fn end(&self, keep: &Keep) -> io::Result<End> {
        let (start, raw) = self.read_to_end(self.size.saturating_sub(WINDOW))?;
        let mut kept: Vec<String> = Vec::new();
        let (mut room, mut kept_from, mut starts_mid_line) = (keep.amount as usize, raw.len(), false);
        let mut all_kept = true;
        for raw_line in clean::lines(&raw).rev() {
            let (line, line_start) = (Line::clean(raw_line), kept_from - raw_line.len());
            if line.text.is_empty() {
                kept_from = line_start;
                continue;
            }
            let mut index = line.text.len();
            for c in line.text.chars().rev() {
                let Some(left) = room.checked_sub((keep.weigh)(c)) else { break };
                (room, index) = (left, index - c.len_utf8());
            }
            let begins_before_window = line_start == 0 && start > 0 && !line.is_redrawn();
            let is_whole = index == 0 && !begins_before_window;
            if kept.len() as u64 >= keep.lines || (!is_whole && keep.whole_lines && !kept.is_empty()) {
                all_kept = false;
                break;
            }
            kept.push(line.text[index..].to_owned());
            kept_from = line_start + if is_whole { 0 } else { line.raw_offset(index) };
            if !is_whole {
                (all_kept, starts_mid_line) = (false, true);
                break;
            }
        }
        let lines = kept.len() as u64;
        let cut = (start > 0 || !all_kept).then_some(start + kept_from as u64);
        let excerpt = Excerpt { text: kept.into_iter().rev().collect(), cut };
        Ok(End { excerpt, lines, starts_mid_line, next_offset: self.resume_at(start, &raw) })
    }

    fn tail(&self, lines: u64, max_bytes: u64) -> io::Result<Page> {
        let end = self.end(&Keep { lines, amount: max_bytes, weigh: char::len_utf8, whole_lines: true })?;
        let Excerpt { mut text, cut } = end.excerpt;
        if cut.is_some() {
            let amount = Size(text.len() as u64);
            let shown = match end.lines {
                _ if end.starts_mid_line => format!("the last {amount} of the last line"),
                1 => format!("the last line ({amount})"),
                lines => format!("the last {lines} lines ({amount})"),
            };
            end_line(&mut text);
            text += &format!("[showing {shown}; the whole log ({}) is in {}]\n", Size(self.size), self.path.display());
        }
        Ok(Page { text, truncated: cut.is_some(), next_offset: end.next_offset })
    }

    fn ends(&self, max_bytes: u64) -> io::Result<Page> {
        let truncated = self.size > max_bytes;
        let (start, last) = self.read_to_end(if truncated { self.size - max_bytes / 2 } else { 0 })?;
        let mut text = String::new();
        if truncated {
            let first = self.read(0, max_bytes / 2)?;
            let first = &first[..clean::whole_characters(&first)];
            text = clean_text(first);
            end_line(&mut text);
            text += &format!("[{} bytes left out]\n", start.saturating_sub(first.len() as u64));
        }
        text += &clean_text(&last);
        Ok(Page { text, truncated, next_offset: self.resume_at(start, &last) })
    }

    fn onward(&self, offset: u64, max_bytes: u64) -> io::Result<Page> {
        let (start, raw) = self.read_aligned(offset, self.size.min(offset + max_bytes.max(LONGEST_SEQUENCE)))?;
        let reaches_end = |length: usize| start + length as u64 >= self.size;
        let page_end = |length: usize| match &raw[..length] {
            _ if reaches_end(length) && !self.growing => length,
            page if reaches_end(length) => clean::whole_sequences(page),
            // Ending with a line keeps each redraw on one page.
            page => {
                page.iter().rposition(|&byte| byte == b'\n').map_or_else(|| clean::whole_sequences(page), |at| at + 1)
            }
        };
        let asked = raw.len().min(max_bytes as usize);
        let (length, looked_at) =
            match (asked..=raw.len()).map(|length| (page_end(length), length)).find(|end| end.0 > 0) {
                Some(found) => found,
                None if reaches_end(raw.len()) => (0, raw.len()),
                // An escape sequence that is longer than a page must not hold the reader for ever.
                None => (clean::whole_characters(&raw), raw.len()),
            };
        Ok(Page {
            text: clean_text(&raw[..length]),
            truncated: !reaches_end(looked_at),
            next_offset: start + length as u64,
        })
    }
}

fn end_line(text: &mut String) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
}
