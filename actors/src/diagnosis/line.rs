//! A line as the rules see it, and what makes two lines the same.

use memchr::{memchr, memrchr};

/// The most of a line that is classed or shown.
pub const LINE_CHARS: usize = 400;
const ESCAPE: u8 = 0x1b;

/// Puts into `plain` the start of the line's last state, without colours.
///
/// It only has to be near enough to class the line, and is many times faster than the cleaning of what is shown.
pub fn strip(raw: &[u8], plain: &mut Vec<u8>) {
    plain.clear();
    let mut rest = raw.trim_ascii_end();
    while let Some(at) = memrchr(b'\r', rest) {
        append_text(&rest[at + 1..], plain);
        if !plain.is_empty() {
            return;
        }
        rest = &rest[..at];
    }
    append_text(rest, plain);
}

fn append_text(mut raw: &[u8], plain: &mut Vec<u8>) {
    while !raw.is_empty() && plain.len() < LINE_CHARS {
        let room = &raw[..raw.len().min(LINE_CHARS - plain.len())];
        let Some(at) = memchr(ESCAPE, room) else { return plain.extend_from_slice(room) };
        plain.extend_from_slice(&raw[..at]);
        let sequence = raw.get(at + 2..).unwrap_or_default();
        let last = match raw.get(at + 1) {
            Some(b']') => sequence.iter().position(|&byte| matches!(byte, 0x07 | b'\\')),
            _ => sequence.iter().position(|&byte| byte >= 0x40),
        };
        raw = last.map_or(&[], |last| &sequence[last + 1..]);
    }
}

fn hash(seed: u64, byte: &u8) -> u64 {
    (seed.rotate_left(5) ^ u64::from(*byte)).wrapping_mul(0x517c_c1b7_2722_0a95)
}

/// Equal for lines that differ only in their numbers.
pub fn shape(line: &[u8]) -> u64 {
    line.iter().filter(|byte| !byte.is_ascii_digit()).fold(0, hash)
}

/// Equal for lines that differ only in names, paths and values, as one message about many places does.
pub fn message(line: &[u8]) -> u64 {
    let is_prose = |word: &&[u8]| {
        let word = word.strip_suffix(b":").unwrap_or(word);
        word.iter().all(u8::is_ascii_uppercase)
            || word.first().is_some_and(u8::is_ascii_alphabetic) && word[1..].iter().all(u8::is_ascii_lowercase)
    };
    line.split(u8::is_ascii_whitespace).filter(is_prose).flatten().fold(0, hash)
}

/// The room that `text` takes in a notice, where XML's own characters are escaped.
pub fn escaped_chars(text: &[u8]) -> usize {
    let chars = |byte: &u8| match byte {
        b'<' | b'>' => "&lt;".len(),
        b'&' => "&amp;".len(),
        0x80..0xC0 => 0,
        _ => 1,
    };
    text.iter().map(chars).sum()
}
