//! Raw output as a reader should see it: no escape sequences, no control characters, no redraws.
//!
//! Each line is cleaned by itself, so a stray escape byte in binary output hides at most the rest of its line.

use std::borrow::Cow;

use super::terminal::{Action, each_action, plain, without_colours};

const ESCAPE: u8 = 0x1b;

/// The characters of one line as they are drawn and drawn over, each with its offset in the raw line.
#[derive(Default)]
pub(super) struct Cells {
    pub cells: Vec<(usize, char)>,
    cursor: usize,
    /// Where the text begins that is on the cursor's row. What a jump has left behind is never drawn over.
    row_start: usize,
    /// After a carriage return, the next character replaces the row, and not only its first character.
    has_returned: bool,
    /// Whether the cursor has moved away from the last word.
    is_apart: bool,
    is_redrawn: bool,
}

impl Cells {
    pub fn of(line: &[u8]) -> Self {
        let mut cells = Self::default();
        each_action(line, |at, action| cells.apply(at, action));
        cells
    }

    fn apply(&mut self, at: usize, action: Action) {
        match action {
            Action::Print(c) => self.print(at, c),
            Action::Column(column) => {
                self.move_to(self.row_start + column);
                self.has_returned = column == 0;
            }
            Action::Left(count) => {
                self.has_returned |= count > 1 && count > self.cursor - self.row_start;
                self.cursor = self.cursor.saturating_sub(count).max(self.row_start);
            }
            Action::Right(count) => self.move_to(self.cursor + count),
            Action::Jump => {
                self.row_start = self.cells.len();
                self.move_to(usize::MAX);
            }
            Action::EraseToEnd if self.has_returned => self.erase_row(),
            Action::EraseToEnd => self.cells.truncate(self.cursor),
            Action::EraseToStart if self.cursor + 1 < self.cells.len() => {}
            Action::EraseToStart | Action::EraseLine => self.erase_row(),
        }
    }

    fn move_to(&mut self, index: usize) {
        (self.cursor, self.has_returned) = (index.min(self.cells.len()), false);
        self.is_apart = index > self.cells.len() || self.cursor == self.row_start;
    }

    fn erase_row(&mut self) {
        self.cells.truncate(self.row_start);
        self.move_to(self.row_start);
        self.is_redrawn |= self.row_start == 0;
    }

    fn print(&mut self, at: usize, c: char) {
        if self.has_returned {
            self.erase_row();
        }
        let follows_word = self.cursor == self.cells.len() && self.cells.last().is_some_and(|last| last.1 != ' ');
        if std::mem::take(&mut self.is_apart) && follows_word && c != ' ' {
            self.row_start += usize::from(self.row_start == self.cursor);
            self.cells.push((at, ' '));
            self.cursor += 1;
        }
        match self.cells.get_mut(self.cursor) {
            Some(cell) => *cell = (at, c),
            None => self.cells.push((at, c)),
        }
        self.cursor += 1;
    }
}

/// One line of output, in its last state.
pub struct Line<'a> {
    raw: &'a [u8],
    /// With the newline, if the raw line has one.
    pub text: Cow<'a, str>,
    is_redrawn: bool,
}

impl<'a> Line<'a> {
    pub fn clean(raw: &'a [u8]) -> Self {
        if let Some(text) = plain(raw) {
            return Self { raw, text: text.into(), is_redrawn: false };
        }
        if let Some(text) = without_colours(raw) {
            return Self { raw, text: text.into(), is_redrawn: false };
        }
        let Cells { cells, is_redrawn, .. } = Cells::of(raw);
        let mut text = String::with_capacity(cells.len() + 1);
        text.extend(cells.iter().map(|cell| cell.1).chain(raw.ends_with(b"\n").then_some('\n')));
        Self { raw, text: text.into(), is_redrawn }
    }

    /// Whether nothing that came before these bytes on the same line would show.
    pub fn is_redrawn(&self) -> bool {
        self.is_redrawn
    }

    /// The offset in the raw line of the character at byte `index` of the text.
    pub fn raw_offset(&self, index: usize) -> usize {
        if matches!(self.text, Cow::Borrowed(_)) {
            return index;
        }
        let newline = self.raw.len() - usize::from(index < self.text.len());
        Cells::of(self.raw).cells.get(self.text[..index].chars().count()).map_or(newline, |cell| cell.0)
    }
}

/// The lines of `raw`, each with its newline.
pub fn lines(raw: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    raw.split_inclusive(|&byte| byte == b'\n')
}

/// `raw` as valid UTF-8, with escape sequences and control characters removed and redraws reduced to their last state.
pub fn clean_text(raw: &[u8]) -> String {
    cleaned(raw).into_owned()
}

/// Like [`clean_text`], with no copy of what is clean already.
pub fn cleaned(raw: &[u8]) -> Cow<'_, str> {
    let line_by_line = || lines(raw).map(|line| Line::clean(line).text).collect();
    plain(raw).map_or_else(|| without_colours(raw).unwrap_or_else(line_by_line).into(), Cow::from)
}

/// The length of `raw` without a last character that more bytes could complete.
pub fn whole_characters(raw: &[u8]) -> usize {
    let is_incomplete = |start: &usize| {
        std::str::from_utf8(&raw[*start..]).is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (raw.len().saturating_sub(3)..raw.len()).find(is_incomplete).unwrap_or(raw.len())
}

/// The length of `raw` without a last character or escape sequence that more bytes could complete.
pub fn whole_sequences(raw: &[u8]) -> usize {
    let end = whole_characters(raw);
    let start = raw[..end].iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1);
    let last_escape = |end: usize| raw[start..end].iter().rposition(|&byte| byte == ESCAPE).map(|at| start + at);
    // The parser does not tell its state, but it draws a further character only outside a sequence.
    let is_open = |from: usize, end: usize| {
        let probe = [&raw[from..end], "é".as_bytes()].concat();
        let mut is_drawn = false;
        each_action(&probe, |at, _| is_drawn = at == end - from);
        !is_drawn
    };
    // Twice, as the escape that would close a string sequence begins a sequence itself.
    (0..2).fold(end, |end, _| last_escape(end).filter(|&from| is_open(from, end)).unwrap_or(end))
}

/// The first index at or after `index` that is not within a character.
pub fn next_character(raw: &[u8], index: usize) -> usize {
    let start = whole_characters(&raw[..index]);
    let nearby = &raw[start..raw.len().min(start + 4)];
    let split = nearby.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
    split.filter(|_| start < index).map_or(index, |c| start + c.len_utf8())
}
