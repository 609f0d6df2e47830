//! Filling the room with the best of a log's diagnostics.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::ops::Range;

use memchr::{memchr, memrchr};

use super::diagnostic::{Diagnostic, Line};
use super::rules::{Classifier, Kind};
use super::scan::{Candidate, Place, Scan};

/// A log is searched this far from its start, and as far from its end.
pub const WINDOW: u64 = 32 << 20;
const CHUNK: u64 = 256 << 10;
/// How far from its candidate a diagnostic may reach.
const REACH: u64 = 6 << 10;
/// What a notice spends on saying where a passage is.
pub const PASSAGE_CHARS: usize = 16;

pub fn p(_: usize, value: f32) -> f32 {
    value
}

/// Lines that follow each other in the log.
#[derive(Debug, PartialEq)]
pub struct Passage {
    pub line: u64,
    pub bytes: Range<u64>,
    /// The value of its best line.
    pub value: f32,
}

/// Lines that are shown together or not at all.
struct Offer {
    value: f32,
    diagnostic: usize,
    lines: Range<usize>,
}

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
    let (mut diagnostics, mut offers, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    let best = candidates.first().map_or(0.0, |best| best.score);
    for Candidate { place, kind, score } in candidates {
        let Some(diagnostic) = diagnostic_at(&read, &kept, place, &mut classifier)? else { continue };
        let core = core(&diagnostic);
        let is_new = seen.insert(diagnostic.lines[core.clone()].iter().map(|line| line.shape).collect::<Vec<_>>());
        let value = if is_new { score } else { score * p(8, 0.2) };
        offer(&diagnostic, diagnostics.len(), core, kind, value, &mut offers);
        diagnostics.push(diagnostic);
    }
    // Beside a clear failure, what is far less likely would only distract.
    offers.retain(|offer| offer.value >= best * p(9, 0.05));
    offers.sort_by(|a, b| b.value.total_cmp(&a.value));
    Ok(fill(&offers, &diagnostics, before, max_chars))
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

/// The whole of a short diagnostic, or the part of a long one that is nearest to its head.
fn core(Diagnostic { lines, head, extent }: &Diagnostic) -> Range<usize> {
    let fitting = |lines: &mut dyn Iterator<Item = &Line>, mut room: usize| {
        lines.take_while(|line| room.checked_sub(line.chars).map(|left| room = left).is_some()).count()
    };
    let above = fitting(&mut lines[extent.start..*head].iter().rev(), p(10, 400.0) as usize);
    let below = fitting(&mut lines[head + 1..extent.end].iter(), p(11, 600.0) as usize);
    head - above..head + 1 + below
}

/// Offers the core as one, and then each further line at a value that falls with its distance.
fn offer(diagnostic: &Diagnostic, index: usize, core: Range<usize>, kind: Kind, value: f32, offers: &mut Vec<Offer>) {
    let Diagnostic { lines, head, extent } = diagnostic;
    offers.push(Offer { value, diagnostic: index, lines: core.clone() });
    offers.push(Offer { value: value * 0.99, diagnostic: index, lines: *head..head + 1 });
    let mut extend = |outward: &mut dyn Iterator<Item = usize>, context: f32| {
        let mut distance = 0.0;
        for at in outward {
            let share = match lines[at].kind {
                _ if extent.contains(&at) => p(12, 0.6),
                Kind::Progress | Kind::Warning => break,
                _ => context,
            };
            distance += lines[at].chars as f32;
            let value =
                value * share / (1.0 + distance / if extent.contains(&at) { p(13, 1500.0) } else { p(14, 500.0) });
            offers.push(Offer { value, diagnostic: index, lines: at..at + 1 });
        }
    };
    extend(&mut (0..core.start).rev(), p(15, 0.25));
    extend(&mut (core.end..lines.len()), if kind == Kind::Verdict { p(16, 0.2) } else { p(17, 0.35) });
}

fn fill(offers: &[Offer], diagnostics: &[Diagnostic], before: u64, mut room: usize) -> Vec<Passage> {
    let mut chosen: BTreeMap<u64, (&Line, f32)> = BTreeMap::new();
    for offer in offers {
        let Diagnostic { lines, head, .. } = &diagnostics[offer.diagnostic];
        let is_shown = |line: &Line| line.place.offset > before || chosen.contains_key(&line.place.line);
        let Range { start, end } = offer.lines;
        let is_joined = lines[start.saturating_sub(1)..lines.len().min(end + 1)].iter().any(is_shown);
        let is_attached =
            if end <= *head { is_shown(&lines[end]) } else { start <= *head || is_shown(&lines[start - 1]) };
        let new: Vec<&Line> = lines[start..end].iter().filter(|line| !is_shown(line)).collect();
        let chars = new.iter().map(|line| line.chars).sum::<usize>() + if is_joined { 0 } else { PASSAGE_CHARS };
        // A head without the rest of its core is only better than nothing at all.
        let is_bare_head = offer.lines == (*head..head + 1) && core(&diagnostics[offer.diagnostic]) != offer.lines;
        if is_attached && chars <= room && (!is_bare_head || chosen.is_empty()) {
            room -= chars;
            chosen.extend(new.into_iter().map(|line| (line.place.line, (line, offer.value))));
        }
    }
    let mut passages: Vec<Passage> = Vec::new();
    for (line, value) in chosen.into_values() {
        match passages.last_mut() {
            Some(last) if last.bytes.end == line.place.offset => {
                (last.bytes.end, last.value) = (line.end, last.value.max(value));
            }
            _ if line.kind == Kind::Blank => {}
            _ => passages.push(Passage { line: line.place.line, bytes: line.place.offset..line.end, value }),
        }
    }
    passages
}
