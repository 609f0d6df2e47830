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
/// Lines before `wanted` are only counted. Those that begin after it are shown elsewhere, so they take no room and are
/// not returned.
pub fn passages<B: AsRef<[u8]>>(
    read: impl Fn(Range<u64>) -> io::Result<B>,
    kept: Range<u64>,
    wanted: Range<u64>,
    max_chars: usize,
) -> io::Result<Vec<Passage>> {
    let mut classifier = Classifier::new();
    let searched = wanted.start.max(kept.start).min(kept.end)..kept.end;
    let candidates = scan(&read, kept.start, &searched, &mut classifier)?;
    let Some(best) = candidates.first() else { return Ok(Vec::new()) };
    let mut selection = Selection::beside(best);
    for Candidate { place, score, .. } in candidates {
        if selection.wants(score)
            && let Some(diagnostic) = diagnostic_at(&read, &searched, place, &mut classifier)?
        {
            selection.add(diagnostic, score);
        }
    }
    Ok(selection.fill(wanted.end, max_chars))
}

fn scan<B: AsRef<[u8]>>(
    read: impl Fn(Range<u64>) -> io::Result<B>,
    front: u64,
    searched: &Range<u64>,
    classifier: &mut Classifier,
) -> io::Result<Vec<Candidate>> {
    let mut scan = Scan::new(classifier, front, searched.end);
    while scan.offset() < searched.end {
        let start = scan.offset();
        let limit = if start < searched.start { searched.start } else { searched.end };
        let end = limit.min(start + CHUNK);
        let chunk = read(start..end)?;
        let chunk = if end == limit { chunk.as_ref() } else { whole_lines(chunk.as_ref()) };
        match chunk {
            [] => break,
            _ if start < searched.start => scan.skip(chunk),
            _ if start < searched.start + WINDOW || end + WINDOW > searched.end => scan.search(chunk),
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
    searched: &Range<u64>,
    place: Place,
    classifier: &mut Classifier,
) -> io::Result<Option<Diagnostic>> {
    let (start, end) = (place.offset.saturating_sub(REACH).max(searched.start), searched.end.min(place.offset + REACH));
    let raw = read(start..end)?;
    let Some((before, after @ [_, ..])) = raw.as_ref().split_at_checked((place.offset - start) as usize) else {
        return Ok(None);
    };
    let first = if start == searched.start { 0 } else { memchr(b'\n', before).map_or(before.len(), |at| at + 1) };
    let before = if before.ends_with(b"\n") { &before[first..] } else { &[] };
    let after = if end == searched.end { after } else { whole_lines(after) };
    Ok(Some(Diagnostic::around(place, before, after, classifier)))
}
