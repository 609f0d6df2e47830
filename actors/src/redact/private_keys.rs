//! The bodies of PEM, OpenSSH and PGP private keys.
//!
//! Either armor line is enough, since the other may be cut off or not yet written. The lines next to it are masked only
//! while they look like a key's, so that code which mentions an armor line stays readable.

use std::ops::Range;

use super::found::Secrets;

/// Room for the `-----BEGIN OPENSSH ` before `PRIVATE KEY-----`.
const LONGEST_LABEL: usize = 32;
/// Headers and blank lines, or other output, between two lines of a key.
const MOST_OTHER_LINES: usize = 4;
/// The rest of the key and PGP's checksum, and what is before the armor on its own line.
const MOST_SHORT_LINES: usize = 3;

/// `anchors` are the places of `PRIVATE KEY-----`, in order.
pub fn find(text: &[u8], anchors: &[Range<usize>], secrets: &mut Secrets) {
    let (mut start, mut has_begun) = (0, false);
    for anchor in anchors {
        let from = anchor.start.saturating_sub(LONGEST_LABEL).max(start);
        let label = |word: &[u8]| memchr::memmem::rfind(&text[from..anchor.start], word).map(|at| from + at);
        let (begin, end) = (label(b"-----BEGIN "), label(b"-----END "));
        let Some(armor) = begin.max(end) else { continue };
        if has_begun {
            after_begin(text, start..armor, secrets);
        }
        if end > begin {
            before_end(text, start..armor, has_begun, secrets);
        }
        (start, has_begun) = (anchor.end, begin > end);
    }
    if has_begun && let Some(open) = after_begin(text, start..text.len(), secrets) {
        secrets.may_begin_at(open);
    }
}

/// Returns where the text begins that may yet turn out to be the key's next line.
fn after_begin(text: &[u8], within: Range<usize>, secrets: &mut Secrets) -> Option<usize> {
    let (mut others, mut open) = (0, None);
    for line in lines(text, within.clone()) {
        if let Some(encoded) = encoded_part(text, line.clone()) {
            secrets.ranges.push(encoded);
            (others, open) = (0, None);
            continue;
        }
        let (is_last, follows_key) = (line.end == within.end, others == 0 && line.start > within.start);
        others += 1;
        if others > MOST_OTHER_LINES {
            return None;
        }
        let word = last_word(text, line).filter(|_| is_last || follows_key).map(|word| word.start);
        open = if is_last { open.or(word) } else { word };
    }
    open
}

fn before_end(text: &[u8], within: Range<usize>, has_begun: bool, secrets: &mut Secrets) {
    let (mut short, mut has_body) = (Vec::new(), false);
    for line in lines(text, within.clone()).rev() {
        match encoded_part(text, line.clone()) {
            Some(encoded) => {
                secrets.ranges.push(encoded);
                has_body = true;
            }
            None if has_body => break,
            None if has_begun && line.start == within.start => has_body = true,
            None if short.len() == MOST_SHORT_LINES => break,
            None => short.push(last_word(text, line)),
        }
    }
    if has_body {
        secrets.ranges.extend(short.into_iter().flatten());
    }
}

fn lines(text: &[u8], within: Range<usize>) -> impl DoubleEndedIterator<Item = Range<usize>> {
    text[within].split(|&byte| byte == b'\n').map(|line| {
        let start = line.as_ptr().addr() - text.as_ptr().addr();
        start..start + line.len()
    })
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(byte)
}

/// From the line's first long run of base64 to its last such character, as a whole key may be on one line.
fn encoded_part(text: &[u8], line: Range<usize>) -> Option<Range<usize>> {
    let end = line.start + text[line.clone()].iter().rposition(is_base64)? + 1;
    let mut start = line.start;
    for run in text[line.start..end].split(|byte| !is_base64(byte)) {
        let capitals = run.iter().filter(|byte| byte.is_ascii_uppercase()).count();
        if run.len() > 40 || (run.len() >= 16 && capitals * 5 >= run.len()) {
            // The `n` of a quoted string's `\n`.
            return Some(start + usize::from(text[..start].ends_with(b"\\"))..end);
        }
        start += run.len() + 1;
    }
    None
}

fn last_word(text: &[u8], line: Range<usize>) -> Option<Range<usize>> {
    let trimmed = text[line.clone()].trim_ascii_end();
    let (length, end) = (trimmed.iter().rev().take_while(|byte| is_base64(byte)).count(), line.start + trimmed.len());
    (length > 0).then_some(end - length..end)
}
