//! A line as the rules see it, and what makes two lines the same.

use memchr::{memchr, memrchr};

/// The most of a line that is classed or shown.
pub const LINE_CHARS: usize = 600;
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
    plain.truncate(plain.trim_ascii_end().len());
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
    seed.wrapping_mul(257).wrapping_add((*byte).into())
}

/// Equal for lines that differ only in their numbers. A 0 differs from other numbers, as "0 failed" must.
pub fn shape(line: &[u8]) -> u64 {
    let (mut shape, mut in_number) = (0, false);
    for byte in line {
        match byte {
            b'0'..=b'9' if in_number => continue,
            b'1'..=b'9' => shape = hash(shape, &b'1'),
            _ => shape = hash(shape, byte),
        }
        in_number = byte.is_ascii_digit();
    }
    shape
}

/// In columns of one byte. pytest's marks in the margin count as white space.
pub fn indent(line: &[u8]) -> usize {
    let text = line.strip_prefix(b"E  ").or(line.strip_prefix(b">  ")).unwrap_or(line);
    line.len() - text.trim_ascii_start().len()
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
