//! What the bytes of one line tell a terminal to do, as far as that changes its text.

use wide::u8x16;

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
    if has_ascii_control(raw) {
        return None;
    }
    let has_c1_control = memchr::memchr_iter(0xc2, raw).any(|at| matches!(raw.get(at + 1), Some(0x80..0xa0)));
    simdutf8::basic::from_utf8(raw).ok().filter(|_| !has_c1_control)
}

/// Other than a newline or a tab. The vectors are spelled out, as a build for size makes none by itself.
fn has_ascii_control(raw: &[u8]) -> bool {
    let [last_control, tab, newline, delete] = [0x1f, b'\t', b'\n', 0x7f].map(u8x16::splat);
    let (blocks, rest) = raw.as_chunks::<16>();
    let (mut last, mut found) = ([b' '; 16], u8x16::splat(0));
    last[..rest.len()].copy_from_slice(rest);
    for part in [blocks, &[last]] {
        for &block in part {
            let bytes = u8x16::new(block);
            let is_low = bytes.min(last_control).cmp_eq(bytes);
            found |= (is_low ^ bytes.cmp_eq(tab) ^ bytes.cmp_eq(newline)) | bytes.cmp_eq(delete);
        }
    }
    found.any()
}

/// The text of `raw`, if it is [`plain`] but for colours and a carriage return before each newline.
pub fn without_colours(raw: &[u8]) -> Option<String> {
    let text = simdutf8::basic::from_utf8(raw).ok()?;
    let (mut kept, mut copied) = (String::with_capacity(raw.len()), 0);
    for at in memchr::memchr2_iter(0x1b, b'\r', raw) {
        let length = match &raw[at..] {
            [b'\r', b'\n', ..] => 1,
            [0x1b, b'[', rest @ ..] => {
                let digits = rest.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b';')).count();
                (rest.get(digits) == Some(&b'm')).then_some(digits + 3)?
            }
            _ => return None,
        };
        kept += &text[copied..at];
        copied = at + length;
    }
    kept += &text[copied..];
    plain(kept.as_bytes()).is_some().then_some(kept)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_ways_agree_with_the_parser() {
        let parts = ["a", "m", "é", "°", "\t", "\x1b[1;31m", "\x1b[m", "\x1b[", "\x1b[K", "\r", "\0", "\x7f", "\u{85}"];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let kinds = rng.usize(1..=parts.len());
            let line = (0..rng.usize(..30)).map(|_| parts[rng.usize(..kinds)]).collect::<String>() + "\n";
            let mut printed = String::new();
            each_action(line.as_bytes(), |_, action| {
                printed.push(if let Action::Print(c) = action { c } else { '\r' })
            });
            let printed =
                printed.strip_suffix('\r').filter(|_| line.ends_with("\r\n")).unwrap_or(&printed).to_owned() + "\n";
            assert_eq!(plain(line.as_bytes()).is_some(), printed == line && !line.contains('\r'), "{line:?}");
            assert!(without_colours(line.as_bytes()).map_or(kinds > 7, |text| text == printed), "{line:?}");
        }
    }
}
