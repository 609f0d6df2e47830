//! Reading a log, and the views of it that take no more than about 1 MiB, however long it is.

use super::clean::{self, Line, clean_text};
use super::kept::KeptFile;
use super::masked::Masking;
use super::view::{Output, WINDOW, Window, end_line};
use crate::model::{Size, Status, Task};
use crate::redact::Redactor;
use bytes::Bytes;
use std::io;
use std::ops::Range;
use std::path::PathBuf;

/// How far a page may run past a tiny `max_bytes` to hold one whole character or escape sequence.
const LONGEST_SEQUENCE: u64 = 1024;

/// A log as far as it had been written when its task was looked at.
pub struct LogFile {
    file: KeptFile,
    path: PathBuf,
    /// Where views end. That is before the log's end while a secret may be half written there.
    size: u64,
    growing: bool,
    masking: Masking,
    empty_view: Output,
}

/// The end of a log, for a notice.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Excerpt {
    pub text: String,
    /// The bytes of log before the text, if any were cut.
    pub cut: Option<u64>,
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
    /// Whether a larger window could give another result.
    has_reached_window: bool,
    next_offset: u64,
}

impl LogFile {
    pub fn open(task: &Task) -> io::Result<Self> {
        let file = KeptFile::open(&task.log_path, task.overflow)?;
        Ok(Self::of(task, file))
    }

    pub fn of(task: &Task, file: KeptFile) -> Self {
        let has_exited = matches!(task.status, Status::Succeeded | Status::Failed) && task.signal.is_none();
        let masking = Masking { redactor: Redactor::off(), logged: task.bytes, may_end_midway: !has_exited };
        Self {
            file,
            path: task.log_path.clone(),
            size: task.bytes,
            growing: !task.status.is_final(),
            masking,
            empty_view: Output::of(task),
        }
    }

    /// Masks all views from now on.
    pub fn masked(mut self, redactor: &Redactor) -> io::Result<Self> {
        self.masking.redactor = redactor.clone();
        if self.growing {
            self.size = self.masking.settled_end(&self.file)?;
        }
        Ok(self)
    }

    /// How much had been dropped at the last look.
    pub fn first_offset(&self) -> u64 {
        self.file.first_offset().min(self.size)
    }

    /// Where views end.
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn redactor(&self) -> &Redactor {
        &self.masking.redactor
    }

    /// A view with no text, that ends where the log does.
    pub fn output(&self) -> Output {
        let first_offset = self.first_offset();
        let capture_complete = self.empty_view.capture_complete && first_offset == 0;
        Output { first_offset, next_offset: self.size, capture_complete, ..self.empty_view.clone() }
    }

    /// Every view of a log that is no longer there.
    pub fn gone(task: &Task) -> Output {
        let how = if task.log_evicted { "was evicted" } else { "has been removed" };
        let note = format!("the log of {} {how}; a wait still returns the last of its output", Size(task.bytes));
        Output { truncated: task.bytes > 0, first_offset: task.bytes, ..Output::of(task).cut(note) }
    }

    pub fn window(&self, window: Window, max_bytes: u64) -> io::Result<Output> {
        let Page { text, truncated, next_offset } = match window {
            Window::Tail { lines } => self.tail(lines, max_bytes),
            Window::Ends => self.ends(max_bytes),
            Window::From { offset } => self.onward(offset, max_bytes),
        }?;
        Ok(Output { text, truncated, next_offset, ..self.output() })
    }

    /// All the bytes that a masked [`Self::window`] may read.
    pub fn read_by(task: &Task, window: Window, max_bytes: u64) -> Vec<Range<u64>> {
        let onward = |start: u64| start..start + max_bytes;
        let last = |length: u64| task.bytes.saturating_sub(length)..task.bytes;
        let shown = match window {
            Window::Tail { .. } => vec![last(WINDOW)],
            Window::Ends => vec![onward(task.first_offset), last(max_bytes)],
            Window::From { offset } => vec![onward(offset.max(task.first_offset)), last(0)],
        };
        // Once for a secret that may be half written, once for escape sequences, and once for the masking itself.
        let widened = shown.into_iter().map(|range| (0..3).fold(range, |range, _| Masking::with_margins(range)));
        widened.map(|range| range.start.min(task.bytes)..range.end.min(task.bytes)).collect()
    }

    /// The length of `raw`, which reaches the log's end, without a character that is still being written.
    pub fn settled_length(&self, raw: &[u8]) -> usize {
        if self.growing { clean::whole_characters(raw) } else { raw.len() }
    }

    /// The last `chars` characters of cleaned text.
    pub fn excerpt(&self, chars: u32) -> io::Result<Excerpt> {
        Ok(self.end(&Keep { lines: u64::MAX, amount: chars.into(), weigh: |_| 1, whole_lines: false })?.excerpt)
    }

    /// The bytes from `start` to `end` as cleaned and masked text. Either may lie within a secret.
    pub fn text(&self, start: u64, end: u64, redactor: &Redactor) -> io::Result<String> {
        let masking = Masking { redactor: redactor.clone(), ..self.masking };
        Ok(clean_text(&masking.read(&self.file, start, end)?.1))
    }

    /// What is left of the raw bytes from `start` to `end`, and its offset. It ends early if the file is shorter.
    pub fn read(&self, start: u64, end: u64) -> io::Result<(u64, Bytes)> {
        self.file.read(start, end)
    }

    /// Like [`Self::read`], with secrets overwritten.
    pub fn read_masked(&self, start: u64, end: u64) -> io::Result<(u64, Bytes)> {
        self.masking.read(&self.file, start, end)
    }

    /// Reads from up to `lookback` before `start`. Also returns the index of the first character at or after `start`.
    fn read_around(&self, start: u64, lookback: u64, end: u64) -> io::Result<(u64, Bytes, usize)> {
        let wanted = start.saturating_sub(lookback);
        let (from, raw) = self.read_masked(wanted, end)?;
        // What was dropped may have held the beginning of a character.
        let torn = raw.iter().take(3).take_while(|&&byte| from > wanted && byte & 0xC0 == 0x80).count();
        let index = clean::next_character(&raw, raw.len().min(start.saturating_sub(from) as usize));
        Ok((from, raw, index.max(torn)))
    }

    /// Reads from the first character that begins at or after `start`. Returns that offset too.
    fn read_aligned(&self, start: u64, end: u64) -> io::Result<(u64, Bytes)> {
        let (from, raw, skip) = self.read_around(start, 3, end)?;
        Ok((from + skip as u64, raw.slice(skip..)))
    }

    /// Reads to the log's end, holding back a character that is still being written.
    ///
    /// An escape sequence across `start` is read whole, as its second half alone would pass for text.
    pub(super) fn read_to_end(&self, start: u64) -> io::Result<(u64, Bytes)> {
        let (from, raw, index) = self.read_around(start, LONGEST_SEQUENCE, self.size)?;
        let skip = if from > start { index } else { clean::whole_sequences(&raw[..index]) };
        Ok((from + skip as u64, raw.slice(skip..skip + self.settled_length(&raw[skip..]))))
    }

    /// The offset at which a reader of `raw`, which begins at `start` and reaches the log's end, should go on.
    pub(super) fn resume_at(&self, start: u64, raw: &[u8]) -> u64 {
        start + if self.growing { clean::whole_sequences(raw) } else { raw.len() } as u64
    }

    /// Masking costs as much as is read, so a small window is tried first.
    fn end(&self, keep: &Keep) -> io::Result<End> {
        let small = (4 * keep.amount + 4096).min(WINDOW);
        let end = self.end_within(small, keep)?;
        if end.has_reached_window && small < WINDOW { self.end_within(WINDOW, keep) } else { Ok(end) }
    }

    /// Walks back from the end, line by line, so that only what is kept gets cleaned.
    fn end_within(&self, window: u64, keep: &Keep) -> io::Result<End> {
        let (start, raw) = self.read_to_end(self.size.saturating_sub(window))?;
        let mut kept: Vec<String> = Vec::new();
        let (mut room, mut kept_from, mut starts_mid_line) = (keep.amount as usize, raw.len(), false);
        let (mut all_kept, mut has_reached_window) = (true, false);
        for raw_line in clean::lines(&raw).rev() {
            let (line, line_start) = (Line::clean(raw_line), kept_from - raw_line.len());
            has_reached_window = line_start == 0 && self.size > window;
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
        Ok(End { excerpt, lines, starts_mid_line, has_reached_window, next_offset: self.resume_at(start, &raw) })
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
            let kept = match self.first_offset() {
                0 => format!("the whole log ({})", Size(self.size)),
                dropped => {
                    format!("the first {} were dropped, and the rest ({})", Size(dropped), Size(self.size - dropped))
                }
            };
            text += &format!("[showing {shown}; {kept} is in {}]\n", self.path.display());
        }
        Ok(Page { text, truncated: cut.is_some(), next_offset: end.next_offset })
    }

    fn ends(&self, max_bytes: u64) -> io::Result<Page> {
        let front = self.first_offset();
        let has_middle = self.size - front > max_bytes;
        let (start, last) = self.read_to_end(if has_middle { self.size - max_bytes / 2 } else { 0 })?;
        let mut text = dropped_note(start);
        if has_middle {
            let (front, first) = self.read_aligned(front, front + max_bytes / 2)?;
            let first = &first[..clean::whole_characters(&first)];
            text = dropped_note(front) + &clean_text(first);
            end_line(&mut text);
            text += &format!("[{} bytes left out]\n", start.saturating_sub(front + first.len() as u64));
        }
        let truncated = has_middle || start > 0;
        text += &clean_text(&last);
        Ok(Page { text, truncated, next_offset: self.resume_at(start, &last) })
    }

    fn onward(&self, offset: u64, max_bytes: u64) -> io::Result<Page> {
        if offset > self.size {
            return Ok(Page { text: String::new(), truncated: false, next_offset: offset });
        }
        let from = offset.max(self.first_offset());
        let (start, raw) = self.read_aligned(from, self.size.min(from + max_bytes.max(LONGEST_SEQUENCE)))?;
        let missed = if self.first_offset() > offset { start - offset } else { 0 };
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
            text: dropped_note(missed) + &clean_text(&raw[..length]),
            truncated: !reaches_end(looked_at),
            next_offset: start + length as u64,
        })
    }
}

fn dropped_note(bytes: u64) -> String {
    if bytes == 0 { String::new() } else { format!("[{bytes} earlier bytes were dropped]\n") }
}
