//! The search of a log, from its bytes to its passages.

use std::io;
use std::ops::Range;

use memchr::{memchr, memrchr};

use super::diagnostic::Diagnostic;
use super::rules::Classifier;
use super::scan::{Candidate, Place, Scan};
use super::select::{Passage, Selection};

/// A log is searched this far from its start, and as far from its end.
pub const WINDOW: u64 = 32 << 20;
pub const CHUNK: u64 = 256 << 10;
/// How far from its candidate a diagnostic may reach.
const REACH: u64 = 4 << 10;

/// The best passages of the log that `read` gives from `kept`, in the log's order.
///
/// Lines that begin after the offset `before` are shown elsewhere, so they take no room and are not returned.
pub fn passages<B: AsRef<[u8]>>(
    read: impl Fn(Range<u64>) -> io::Result<B>,
    kept: Range<u64>,
    before: u64,
    max_chars: usize,
) -> io::Result<Vec<Passage>> {
    let mut classifier = Classifier::new();
    let candidates = scan(&read, &kept, &mut classifier)?;
    let Some(best) = candidates.first() else { return Ok(Vec::new()) };
    let mut selection = Selection::beside(best);
    for Candidate { place, score, .. } in candidates {
        if selection.wants(score)
            && let Some(diagnostic) = diagnostic_at(&read, &kept, place, &mut classifier)?
        {
            selection.add(diagnostic, score);
        }
    }
    Ok(selection.fill(before, max_chars))
}

fn scan<B: AsRef<[u8]>>(
    read: impl Fn(Range<u64>) -> io::Result<B>,
    kept: &Range<u64>,
    classifier: &mut Classifier,
) -> io::Result<Vec<Candidate>> {
    let mut scan = Scan::new(classifier, kept.start, kept.end);
    while scan.offset() < kept.end {
        let (start, end) = (scan.offset(), kept.end.min(scan.offset() + CHUNK));
        let chunk = read(start..end)?;
        let chunk = if end == kept.end { chunk.as_ref() } else { whole_lines(chunk.as_ref()) };
        match chunk {
            [] => break,
            _ if start < kept.start + WINDOW || end + WINDOW > kept.end => scan.search(chunk),
            _ => scan.skip(chunk),
        }
    }
    Ok(scan.candidates())
}

/// Without a last line that does not end, unless that is all.
fn whole_lines(raw: &[u8]) -> &[u8] {
    memrchr(b'\n', raw).map_or(raw, |newline| &raw[..=newline])
}

/// `None` if the log no longer has that line.
fn diagnostic_at<B: AsRef<[u8]>>(
    read: impl Fn(Range<u64>) -> io::Result<B>,
    kept: &Range<u64>,
    place: Place,
    classifier: &mut Classifier,
) -> io::Result<Option<Diagnostic>> {
    let (start, end) = (place.offset.saturating_sub(REACH).max(kept.start), kept.end.min(place.offset + REACH));
    let raw = read(start..end)?;
    let Some((before, after @ [_, ..])) = raw.as_ref().split_at_checked((place.offset - start) as usize) else {
        return Ok(None);
    };
    let first = if start == kept.start { 0 } else { memchr(b'\n', before).map_or(before.len(), |at| at + 1) };
    let before = if before.ends_with(b"\n") { &before[first..] } else { &[] };
    let after = if end == kept.end { after } else { whole_lines(after) };
    Ok(Some(Diagnostic::around(place, before, after, classifier)))
}
