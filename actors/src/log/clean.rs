//! Raw output as a reader should see it: no escape sequences, no control characters, no redraws.
//!
//! Each line is cleaned by itself, so a stray escape byte in binary output hides at most the rest of its line.

const ESCAPE: u8 = 0x1b;

/// The character that the terminal parser let through last.
struct Shown(Option<char>);

impl vte::Perform for Shown {
    fn print(&mut self, c: char) {
        self.0 = Some(c).filter(|c| !c.is_control());
    }

    fn execute(&mut self, byte: u8) {
        self.0 = matches!(byte, b'\t' | b'\r').then_some(byte.into());
    }
}

/// Each character of `raw` with its offset. Invalid bytes read as U+FFFD.
fn decode(raw: &[u8]) -> impl Iterator<Item = (usize, char)> {
    let mut next = 0;
    raw.utf8_chunks().flat_map(move |chunk| {
        let (start, valid_end) = (next, next + chunk.valid().len());
        next = valid_end + chunk.invalid().len();
        let invalid = (next > valid_end).then_some((valid_end, char::REPLACEMENT_CHARACTER));
        chunk.valid().char_indices().map(move |(at, c)| (start + at, c)).chain(invalid)
    })
}

/// The characters of one line that a terminal would draw, and its carriage returns, each with its offset.
fn drawn(line: &[u8]) -> impl Iterator<Item = (usize, char)> {
    let mut parser = vte::Parser::new();
    decode(line).filter_map(move |(at, c)| {
        let mut shown = Shown(None);
        parser.advance(&mut shown, c.encode_utf8(&mut [0; 4]).as_bytes());
        Some((at, shown.0?))
    })
}

/// One line of output, in its last state.
pub struct Line<'a> {
    raw: &'a [u8],
    /// With the newline, if the raw line has one.
    pub text: String,
    /// The offset at which the last state begins, if it replaced an earlier one.
    redrawn_at: Option<usize>,
}

impl<'a> Line<'a> {
    pub fn clean(raw: &'a [u8]) -> Self {
        let (mut text, mut redrawn_at, mut returned) = (String::new(), None, false);
        for (at, c) in drawn(raw) {
            if c == '\r' {
                returned = true;
                continue;
            }
            if std::mem::take(&mut returned) {
                text.clear();
                redrawn_at = Some(at);
            }
            text.push(c);
        }
        if raw.ends_with(b"\n") {
            text.push('\n');
        }
        Self { raw, text, redrawn_at }
    }

    /// Whether nothing that came before these bytes on the same line would show.
    pub fn is_redrawn(&self) -> bool {
        self.redrawn_at.is_some()
    }

    /// The offset in the raw line of the character at byte `index` of the text.
    pub fn raw_offset(&self, index: usize) -> usize {
        let mut last_state = drawn(self.raw).filter(|&(at, c)| at >= self.redrawn_at.unwrap_or(0) && c != '\r');
        let newline = self.raw.len() - usize::from(index < self.text.len());
        last_state.nth(self.text[..index].chars().count()).map_or(newline, |(at, _)| at)
    }
}

/// The lines of `raw`, each with its newline.
pub fn lines(raw: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    raw.split_inclusive(|&byte| byte == b'\n')
}

/// `raw` as valid UTF-8, with escape sequences and control characters removed and redraws reduced to their last state.
pub fn clean_text(raw: &[u8]) -> String {
    lines(raw).map(|line| Line::clean(line).text).collect()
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
        drawn(&probe).last().is_none_or(|(at, _)| at != end - from)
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
