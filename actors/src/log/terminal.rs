//! What the bytes of one line tell a terminal to do, as far as that changes its text.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    Print(char),
    /// To this column, counted from 0. A carriage return goes to 0.
    Column(usize),
    Left(usize),
    Right(usize),
    /// To another row, or to a place that cannot be known from this line.
    Jump,
    EraseToEnd,
    EraseToStart,
    EraseLine,
}

#[derive(Default)]
struct Performer {
    action: Option<Action>,
    /// True only if the parser is known to be outside a sequence.
    is_ground: bool,
}

impl vte::Perform for Performer {
    fn print(&mut self, c: char) {
        (self.action, self.is_ground) = ((!c.is_control()).then_some(Action::Print(c)), true);
    }

    fn execute(&mut self, byte: u8) {
        self.action = match byte {
            b'\t' => Some(Action::Print('\t')),
            b'\r' => Some(Action::Column(0)),
            0x08 => Some(Action::Left(1)),
            0x0b | 0x0c => Some(Action::Jump),
            _ => None,
        };
    }

    fn csi_dispatch(&mut self, params: &vte::Params, intermediates: &[u8], _: bool, last: char) {
        let number = usize::from(params.iter().next().map_or(0, |param| param[0]));
        self.is_ground = true;
        self.action = match (last, number) {
            _ if !intermediates.is_empty() => None,
            ('G' | '`', _) => Some(Action::Column(number.saturating_sub(1))),
            ('D', _) => Some(Action::Left(number.max(1))),
            ('C' | 'a', _) => Some(Action::Right(number.max(1))),
            ('A' | 'B' | 'E' | 'F' | 'H' | 'I' | 'd' | 'e' | 'f' | 'u', _) => Some(Action::Jump),
            ('K' | 'J', 0) => Some(Action::EraseToEnd),
            ('K', 1) => Some(Action::EraseToStart),
            ('K', 2) => Some(Action::EraseLine),
            _ => None,
        };
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], _: bool, byte: u8) {
        self.action = (intermediates.is_empty() && b"8DEM".contains(&byte)).then_some(Action::Jump);
    }
}

/// Calls `act` with each action of `line` and the offset of the character that completes it. Invalid bytes read as U+FFFD.
pub fn each_action(line: &[u8], mut act: impl FnMut(usize, Action)) {
    let (mut parser, mut is_ground, mut start) = (vte::Parser::new(), true, 0);
    for chunk in line.utf8_chunks() {
        let invalid = (!chunk.invalid().is_empty()).then_some((chunk.valid().len(), char::REPLACEMENT_CHARACTER));
        for (at, c) in chunk.valid().char_indices().chain(invalid) {
            if is_ground && !c.is_control() {
                act(start + at, Action::Print(c));
                continue;
            }
            let mut performer = Performer::default();
            parser.advance(&mut performer, c.encode_utf8(&mut [0; 4]).as_bytes());
            is_ground = performer.is_ground;
            if let Some(action) = performer.action {
                act(start + at, action);
            }
        }
        start += chunk.valid().len() + chunk.invalid().len();
    }
}

/// `raw` as text, if a terminal would only print it. Most output is so, and this is far quicker than parsing it.
pub fn plain(raw: &[u8]) -> Option<&str> {
    // Blocks of a fixed size, with no early exit within one, are what the compiler vectorizes.
    let is_control = |byte: u8| (byte < b' ') & (byte != b'\n') & (byte != b'\t') | (byte == 0x7f);
    let has_control = |bytes: &[u8; 64]| bytes.iter().fold(0, |any, &byte| any | u8::from(is_control(byte))) != 0;
    let (blocks, rest) = raw.as_chunks();
    if blocks.iter().any(has_control) || rest.iter().any(|&byte| is_control(byte)) {
        return None;
    }
    let has_c1_control = memchr::memchr_iter(0xc2, raw).any(|at| matches!(raw.get(at + 1), Some(0x80..0xa0)));
    simdutf8::basic::from_utf8(raw).ok().filter(|_| !has_c1_control)
}

/// Whether `raw` does anything but print.
#[cfg(any(test, feature = "fuzz"))]
pub fn moves_cursor(raw: &[u8]) -> bool {
    let mut moves = false;
    for line in raw.split(|&byte| byte == b'\n') {
        each_action(line, |_, action| moves |= !matches!(action, Action::Print(_)));
    }
    moves
}
