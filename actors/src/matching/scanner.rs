//! Splits raw output into lines and matches each line once, however the bytes arrive.
//!
//! A carriage return ends a line too, so every state of a progress bar is matched, whenever the search reads it.

use std::io;
use std::ops::Range;

use bytes::Bytes;

use super::patterns::Patterns;
use crate::log::{cleaned, whole_characters, whole_sequences};
use crate::model::{LinePart, Position, text};

/// How many raw bytes of one line are buffered. A longer line is matched in pieces of this size.
pub const PIECE: usize = 16 * 1024;
/// How many bytes two consecutive pieces share. In a long line, only a match up to this length is sure to be found.
pub const OVERLAP: usize = 4 * 1024;
const LINE_CHARS: usize = 500;
const CHARS_BEFORE_MATCH: usize = 100;
const KEPT_LINES: usize = 10;

/// Matching lines: the first few, and a count of the rest.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Found {
    pub lines: Vec<String>,
    pub more: u64,
    /// For each of the last lines, until it is masked: its bytes in the log, and where in its text the match begins.
    sources: Vec<(Range<u64>, usize)>,
}

impl Found {
    /// Adds the matches of later output.
    pub fn append(&mut self, later: Self) {
        self.lines.extend(later.lines);
        self.more += later.more + self.lines.len().saturating_sub(KEPT_LINES) as u64;
        self.lines.truncate(KEPT_LINES);
    }

    fn add(&mut self, line: &str, match_start: usize, source: Range<u64>) {
        if self.lines.len() == KEPT_LINES {
            self.more += 1;
            return;
        }
        self.lines.push(around_match(line, match_start));
        self.sources.push((source, match_start));
    }

    /// Takes the lines that were added since the last call from the log again, masked. They are cut only after that.
    pub fn mask(&mut self, read_masked: impl FnOnce(u64, u64) -> io::Result<(u64, Bytes)>) {
        let sources = std::mem::take(&mut self.sources);
        let (Some((first, _)), Some((last, _))) = (sources.first(), sources.last()) else { return };
        let (start, raw) = read_masked(first.start, last.end).unwrap_or_default();
        let unmasked = self.lines.len() - sources.len();
        for (line, (source, match_start)) in self.lines[unmasked..].iter_mut().zip(sources) {
            let index = |offset: u64| offset.checked_sub(start).map(|index| index as usize);
            *line = match index(source.start).zip(index(source.end)).and_then(|(from, to)| raw.get(from..to)) {
                Some(masked) => around_match(&cleaned(masked), match_start),
                None => "[the line is no longer in the log]".to_owned(),
            };
        }
    }
}

/// At most 500 characters of `line`, from shortly before the match.
pub fn around_match(line: &str, match_start: usize) -> String {
    let before = &line[..line.floor_char_boundary(match_start)];
    let lead = before.char_indices().nth_back(CHARS_BEFORE_MATCH).map_or(0, |(at, _)| at);
    match line.chars().nth(LINE_CHARS) {
        None => line.to_owned(),
        Some(_) if lead == 0 => text::abridged(line, LINE_CHARS),
        Some(_) => format!("…{}", text::abridged(&line[lead..], LINE_CHARS - 1)),
    }
}

#[derive(Clone, Default)]
pub struct Scanner {
    /// Where `buffer` begins. A new scanner can resume here without missing or repeating a match.
    position: Position,
    buffer: Vec<u8>,
    /// Whether `buffer` has grown since it was last matched.
    has_new_bytes: bool,
}

impl Scanner {
    pub fn at(position: Position) -> Self {
        Self { position, ..Self::default() }
    }

    pub fn position(&self) -> Position {
        self.position
    }

    /// The offset of the byte to feed next.
    pub fn next_offset(&self) -> u64 {
        self.position.offset + self.buffer.len() as u64
    }

    /// The offset up to which every byte has been matched.
    pub fn searched_offset(&self) -> u64 {
        if self.has_new_bytes { self.position.offset } else { self.next_offset() }
    }

    /// Whether the unfinished last line has bytes that have not been matched.
    pub fn has_unsearched_tail(&self) -> bool {
        self.has_new_bytes
    }

    /// Matches the lines that `raw` completes.
    pub fn feed(&mut self, raw: &[u8], patterns: &Patterns, found: &mut Found) {
        let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
        for part in raw.split_inclusive(is_break) {
            let ends_line = part.last().is_some_and(is_break);
            self.push(&part[..part.len() - usize::from(ends_line)], patterns, found);
            if ends_line {
                self.match_buffer(self.buffer.len(), patterns, found);
                self.move_to(self.next_offset() + 1, LinePart::Start);
            }
        }
    }

    /// Matches the unfinished last line as if it ended here.
    pub fn match_tail(&mut self, patterns: &Patterns, found: &mut Found) {
        self.match_buffer(whole_characters(&self.buffer), patterns, found);
        self.has_new_bytes = false;
    }

    fn push(&mut self, mut raw: &[u8], patterns: &Patterns, found: &mut Found) {
        while !raw.is_empty() && self.position.part != LinePart::Matched {
            let taken;
            (taken, raw) = raw.split_at(raw.len().min(PIECE + 1 - self.buffer.len()));
            self.buffer.extend_from_slice(taken);
            self.has_new_bytes = true;
            if self.buffer.len() > PIECE {
                self.match_buffer(whole_characters(&self.buffer), patterns, found);
            }
            if self.buffer.len() > PIECE {
                self.drop_front();
            }
        }
        self.position.offset += raw.len() as u64;
    }

    fn drop_front(&mut self) {
        // 16 more bytes are kept, because the first and last character of a piece are only context.
        let front = &self.buffer[..PIECE - OVERLAP - 16];
        // An escape sequence that never ends must not keep the line in memory.
        let cut = Some(whole_sequences(front)).filter(|&cut| cut > PIECE / 2).unwrap_or(whole_characters(front));
        self.buffer.drain(..cut);
        self.position = Position { offset: self.position.offset + cut as u64, part: LinePart::Middle };
    }

    fn match_buffer(&mut self, length: usize, patterns: &Patterns, found: &mut Found) {
        let line = &*cleaned(&self.buffer[..length]);
        // Where the line was cut, the outermost character is left out, so that `^`, `$` and `\b` do not match there.
        let width = |edge: Option<char>, is_cut: bool| edge.filter(|_| is_cut).map_or(0, char::len_utf8);
        let start = width(line.chars().next(), self.position.part == LinePart::Middle);
        let end = line.len() - width(line.chars().next_back(), self.buffer.len() > PIECE);
        if start < end
            && let Some(at) = patterns.find(line, start..end)
        {
            found.add(line, at, self.position.offset..self.position.offset + length as u64);
            self.move_to(self.next_offset(), LinePart::Matched);
        }
    }

    fn move_to(&mut self, offset: u64, part: LinePart) {
        self.buffer.clear();
        (self.position, self.has_new_bytes) = (Position { offset, part }, false);
    }
}
