//! Raw output as lines of styled text. vte reads the escape sequences, and only colours and styles are kept of them.
//!
//! As in the text views, a carriage return redraws its line, and a stray escape hides at most the rest of one.

use std::collections::VecDeque;

use anstyle::{Ansi256Color, RgbColor};
use serde::Serialize;
use vte::ansi::{self, Attr, Handler, LineClearMode, Processor};

const MAX_LINES: usize = 5000;
/// A longer line is broken.
const LINE_CHARS: usize = 4096;
/// vte buffers a whole sequence, so one that never ends is ended after this many bytes that drew nothing.
const SEQUENCE_BYTES: usize = 64 * 1024;
/// Ends any escape sequence.
const CANCEL: &[u8] = b"\x18";

pub type Line = Vec<Span>;

#[derive(Clone, Serialize)]
pub struct Span {
    text: String,
    #[serde(flatten)]
    style: Style,
}

#[derive(Clone, Default, PartialEq, Serialize)]
struct Style {
    #[serde(skip_serializing_if = "Option::is_none")]
    fg: Option<Colour>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bg: Option<Colour>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    effects: Vec<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(untagged)]
enum Colour {
    /// One of the 16 named colours, which the page's theme defines.
    Named(u8),
    Rgb([u8; 3]),
}

impl Colour {
    fn of(colour: ansi::Color) -> Option<Self> {
        match colour {
            // The default colours have numbers past a byte.
            ansi::Color::Named(name) => u8::try_from(name as usize).ok().map(Self::Named),
            ansi::Color::Indexed(index @ ..16) => Some(Self::Named(index)),
            ansi::Color::Indexed(index) => {
                let RgbColor(r, g, b) = anstyle_lossy::xterm_to_rgb(Ansi256Color(index), anstyle_lossy::palette::VGA);
                Some(Self::Rgb([r, g, b]))
            }
            ansi::Color::Spec(ansi::Rgb { r, g, b }) => Some(Self::Rgb([r, g, b])),
        }
    }
}

/// What a piece of output has drawn.
pub struct ParsedLines {
    /// Whether it had more lines than these.
    pub gap: bool,
    pub lines: Vec<Line>,
    pub open: Line,
}

#[derive(Default)]
pub struct AnsiParser {
    processor: Processor,
    buffer: LineBuffer,
    undrawn_bytes: usize,
}

impl AnsiParser {
    /// A piece may end anywhere, even within a character.
    pub fn parse(&mut self, piece: &[u8]) -> ParsedLines {
        self.buffer.chars_left = piece.len() + LINE_CHARS;
        for part in piece.split_inclusive(|&byte| byte == b'\n') {
            let (text, chars_left) = (part.strip_suffix(b"\n"), self.buffer.chars_left);
            self.processor.advance(&mut self.buffer, text.unwrap_or(part));
            // A program can ask for its output to be held back until it is whole.
            self.processor.stop_sync(&mut self.buffer);
            self.undrawn_bytes = if self.buffer.chars_left < chars_left { 0 } else { self.undrawn_bytes + part.len() };
            if text.is_some() || self.undrawn_bytes > SEQUENCE_BYTES {
                self.processor.advance(&mut self.buffer, CANCEL);
                self.undrawn_bytes = 0;
            }
            if text.is_some() {
                self.buffer.end_line();
            }
        }
        let LineBuffer { gap, lines, open, .. } = &mut self.buffer;
        ParsedLines { gap: std::mem::take(gap), lines: lines.drain(..).collect(), open: open.clone() }
    }
}

#[derive(Default)]
struct LineBuffer {
    style: Style,
    lines: VecDeque<Line>,
    gap: bool,
    open: Line,
    open_chars: usize,
    after_carriage_return: bool,
    /// How far the cursor has moved back. What is drawn there replaces the rest of the line.
    chars_back: usize,
    /// Whether the cursor has moved away from the last word.
    is_apart: bool,
    /// How many more characters this piece may draw. One short sequence can repeat a character 65,535 times.
    chars_left: usize,
}

impl LineBuffer {
    fn end_line(&mut self) {
        if self.lines.len() == MAX_LINES {
            self.lines.pop_front();
            self.gap = true;
        }
        self.lines.push_back(std::mem::take(&mut self.open));
        (self.open_chars, self.after_carriage_return, self.chars_back) = (0, false, 0);
    }

    fn erase_from_cursor(&mut self) {
        if std::mem::take(&mut self.after_carriage_return) {
            (self.open, self.open_chars, self.chars_back) = (Line::new(), 0, 0);
        }
        for _ in 0..std::mem::take(&mut self.chars_back) {
            self.open.pop_if(|span| span.text.pop().is_some() && span.text.is_empty());
            self.open_chars -= 1;
        }
    }

    fn draw(&mut self, c: char) {
        let Some(chars_left) = self.chars_left.checked_sub(1) else { return };
        self.erase_from_cursor();
        let follows_word = self.open.last().is_some_and(|span| !span.text.ends_with(' '));
        if std::mem::take(&mut self.is_apart) && follows_word && c != ' ' {
            self.draw(' ');
        }
        if self.open_chars == LINE_CHARS {
            self.end_line();
        }
        (self.chars_left, self.open_chars) = (chars_left, self.open_chars + 1);
        match self.open.last_mut() {
            Some(span) if span.style == self.style => span.text.push(c),
            _ => self.open.push(Span { text: c.into(), style: self.style.clone() }),
        }
    }

    fn switch(&mut self, effect: &'static str, on: bool) {
        self.style.effects.retain(|&other| other != effect);
        self.style.effects.extend(on.then_some(effect));
    }
}

impl Handler for LineBuffer {
    fn input(&mut self, c: char) {
        if !c.is_control() {
            self.draw(c);
        }
    }

    fn put_tab(&mut self, _: u16) {
        self.draw('\t');
    }

    fn carriage_return(&mut self) {
        self.after_carriage_return = true;
    }

    /// npm and others redraw with this in place of a carriage return.
    fn goto_col(&mut self, column: usize) {
        self.after_carriage_return |= column == 0;
    }

    fn backspace(&mut self) {
        self.move_backward(1);
    }

    fn move_backward(&mut self, count: usize) {
        self.chars_back = (self.chars_back + count).min(self.open_chars);
    }

    fn move_forward(&mut self, count: usize) {
        self.is_apart = count > self.chars_back;
        self.chars_back = self.chars_back.saturating_sub(count);
    }

    fn goto(&mut self, _: i32, _: usize) {
        (self.is_apart, self.chars_back, self.after_carriage_return) = (true, 0, false);
    }

    fn clear_line(&mut self, mode: LineClearMode) {
        self.after_carriage_return |= !matches!(mode, LineClearMode::Right);
        self.erase_from_cursor();
    }

    fn terminal_attribute(&mut self, attribute: Attr) {
        match attribute {
            Attr::Reset => self.style = Style::default(),
            Attr::Foreground(colour) => self.style.fg = Colour::of(colour),
            Attr::Background(colour) => self.style.bg = Colour::of(colour),
            Attr::Bold | Attr::CancelBold => self.switch("bold", attribute == Attr::Bold),
            Attr::Dim => self.switch("dim", true),
            Attr::CancelBoldDim => self.style.effects.retain(|effect| !["bold", "dim"].contains(effect)),
            Attr::Italic | Attr::CancelItalic => self.switch("italic", attribute == Attr::Italic),
            Attr::Underline | Attr::CancelUnderline => self.switch("underline", attribute == Attr::Underline),
            Attr::Strike | Attr::CancelStrike => self.switch("strike", attribute == Attr::Strike),
            Attr::Reverse | Attr::CancelReverse => self.switch("reverse", attribute == Attr::Reverse),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Every line, the open one last.
    fn parsed(raw: &[u8], piece_size: usize) -> Value {
        let (mut parser, mut all, mut last) = (AnsiParser::default(), Vec::new(), Line::new());
        for ParsedLines { lines, open, .. } in raw.chunks(piece_size).map(|piece| parser.parse(piece)) {
            all.extend(lines);
            last = open;
        }
        all.push(last);
        json!(all)
    }

    #[test]
    fn colours_and_styles_are_kept_wherever_the_pieces_are_cut() {
        let raw = "\x1b[1;31mé\n漢\x1b[22;39m \x1b[38;5;196;48;2;1;2;3m🙂\x1b[m\r\n10%\r\x1b[2K\x1b[94m99%";
        let expected = json!([
            [{"text": "é", "fg": 1, "effects": ["bold"]}],
            [{"text": "漢", "fg": 1, "effects": ["bold"]}, {"text": " "}, {"text": "🙂", "fg": [255, 0, 0], "bg": [1, 2, 3]}],
            [{"text": "99%", "fg": 12}],
        ]);
        for size in [1, 2, 3, 7, 1000] {
            assert_eq!(parsed(raw.as_bytes(), size), expected, "in pieces of {size}");
        }
    }

    #[test]
    fn backspace_and_erase_line_are_followed_and_a_cursor_move_joins_no_words() {
        let raw = b"at \x1b[1m10%\x1b[m\x08\x08\x0899%\ntext\r\x1b[K\none\x1b[5Ctwo\x1b[2;1Hthree\x1b[K";
        assert_eq!(parsed(raw, 3), json!([[{"text": "at 99%"}], [], [{"text": "one two three"}]]));
    }

    #[test]
    fn links_titles_and_unfinished_sequences_leave_only_text() {
        let raw = b"\x1b]8;;javascript:x\x1b\\link\x1b]8;;\x07\x1b]0;never ends\n\x1b[?2026hheld\x07\xff";
        assert_eq!(parsed(raw, 1000), json!([[{"text": "link"}], [{"text": "held\u{fffd}"}]]));
    }

    #[test]
    fn no_output_draws_more_than_a_bounded_amount() {
        let repeats = AnsiParser::default().parse(format!("x{}", "\x1b[65535b".repeat(10)).as_bytes());
        assert_eq!(repeats.lines.len(), 1);
        let long = AnsiParser::default().parse(&[b'x'; 3 * LINE_CHARS + 1]);
        assert_eq!((long.lines.len(), json!(long.open)), (3, json!([{"text": "x"}])));
        let many = AnsiParser::default().parse(&[b'\n'; MAX_LINES + 1]);
        assert_eq!((many.lines.len(), many.gap), (MAX_LINES, true));
    }
}
