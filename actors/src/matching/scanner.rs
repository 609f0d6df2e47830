//! Cuts raw output into lines and matches each once, however the bytes arrive.
//!
//! A carriage return ends a line too, so that what a redraw wiped out counts whether or not anyone was looking.

use super::Patterns;
use crate::log::{clean_text, whole_characters, whole_sequences};
use crate::model::{LinePart, Position, text};

/// The most of one line that is held, in raw bytes. A longer line is matched in pieces of this size.
pub const PIECE: usize = 16 * 1024;
/// What two pieces share, and so the longest match that is sure to be found in a longer line.
pub const OVERLAP: usize = 4 * 1024;
const LINE_CHARS: usize = 500;
const CHARS_BEFORE_MATCH: usize = 100;
const KEPT_LINES: usize = 10;

/// Matching lines: the first few, and a count of the rest.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Found {
    pub lines: Vec<String>,
    pub more: u64,
}

impl Found {
    fn add(&mut self, line: &str, match_start: usize) {
        if self.lines.len() == KEPT_LINES {
            self.more += 1;
            return;
        }
        let lead = line[..match_start].char_indices().nth_back(CHARS_BEFORE_MATCH).map_or(0, |(at, _)| at);
        self.lines.push(match line.chars().nth(LINE_CHARS) {
            None => line.to_owned(),
            Some(_) if lead == 0 => text::abridged(line, LINE_CHARS),
            Some(_) => format!("…{}", text::abridged(&line[lead..], LINE_CHARS - 1)),
        });
    }
}

#[derive(Default)]
pub struct Scanner {
    /// Where `held` begins. A scanner that starts there finds all that this one has yet to find, and nothing else.
    position: Position,
    held: Vec<u8>,
    /// Whether `held` has grown since it was last matched.
    is_fresh: bool,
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
        self.position.offset + self.held.len() as u64
    }

    pub fn has_fresh_tail(&self) -> bool {
        self.is_fresh
    }

    /// Matches the lines that `raw` completes.
    pub fn feed(&mut self, raw: &[u8], patterns: &Patterns, found: &mut Found) {
        let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
        for part in raw.split_inclusive(is_break) {
            let ends_line = part.last().is_some_and(is_break);
            self.hold(&part[..part.len() - usize::from(ends_line)], patterns, found);
            if ends_line {
                self.look(self.held.len(), patterns, found);
                self.move_to(self.next_offset() + 1, LinePart::Start);
            }
        }
    }

    /// Matches the unfinished last line as if it ended here.
    pub fn match_tail(&mut self, patterns: &Patterns, found: &mut Found) {
        self.look(whole_characters(&self.held), patterns, found);
        self.is_fresh = false;
    }

    fn hold(&mut self, mut raw: &[u8], patterns: &Patterns, found: &mut Found) {
        while !raw.is_empty() && self.position.part != LinePart::Matched {
            let taken;
            (taken, raw) = raw.split_at(raw.len().min(PIECE + 1 - self.held.len()));
            self.held.extend_from_slice(taken);
            self.is_fresh = true;
            if self.held.len() > PIECE {
                self.look(whole_characters(&self.held), patterns, found);
            }
            if self.held.len() > PIECE {
                self.drop_front();
            }
        }
        self.position.offset += raw.len() as u64;
    }

    fn drop_front(&mut self) {
        // The slack is for the characters at the edges, which are only context.
        let front = &self.held[..PIECE - OVERLAP - 16];
        // An escape sequence that never ends must not keep the line in memory.
        let cut = Some(whole_sequences(front)).filter(|&cut| cut > PIECE / 2).unwrap_or(whole_characters(front));
        self.held.drain(..cut);
        self.position = Position { offset: self.position.offset + cut as u64, part: LinePart::Middle };
    }

    fn look(&mut self, length: usize, patterns: &Patterns, found: &mut Found) {
        let raw = &self.held[..length];
        let cleaned;
        let line = match str::from_utf8(raw) {
            // Most lines have nothing to clean, and cleaning costs far more than matching.
            Ok(plain) if raw.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\t')) => plain,
            _ => {
                cleaned = clean_text(raw);
                &cleaned
            }
        };
        // Where the line was cut, the outermost character is left out, so that `^`, `$` and `\b` do not match there.
        let width = |edge: Option<char>, is_cut: bool| edge.filter(|_| is_cut).map_or(0, char::len_utf8);
        let start = width(line.chars().next(), self.position.part == LinePart::Middle);
        let end = line.len() - width(line.chars().next_back(), self.held.len() > PIECE);
        if start < end
            && let Some(at) = patterns.find(line, start..end)
        {
            found.add(line, at);
            self.move_to(self.next_offset(), LinePart::Matched);
        }
    }

    fn move_to(&mut self, offset: u64, part: LinePart) {
        self.held.clear();
        (self.position, self.is_fresh) = (Position { offset, part }, false);
    }
}
