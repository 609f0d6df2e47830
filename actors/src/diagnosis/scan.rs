//! One pass over a log, which keeps a bounded number of the lines that may explain a failure.

use std::collections::HashMap;

use memchr::{memchr, memrchr};

use super::line;
use super::rules::{Classifier, Keywords, Kind};

/// Every line this near to the end is classed. Before that, only lines with a keyword are.
const THOROUGH_BYTES: u64 = 256 << 10;
/// So that a flood of keywords costs no more than this, in the units of [`Classifier::effort`]. After half of it only
/// strong keywords count, and after all of it only the first few of each chunk.
const MOST_EFFORT: usize = 60_000;
const EFFORT_OF_A_CHUNK: usize = 60;
/// The bytes after which a failure begins a new run of them.
const GAP_BETWEEN_RUNS: u64 = 4000;
const MOST_SHAPES: usize = 4096;
const MOST_CANDIDATES: usize = 64;
/// Lines of one shape may begin different diagnostics, so the first few are kept, and the last.
const PLACES_OF_A_SHAPE: usize = 4;

/// Where a line begins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub offset: u64,
    pub line: u64,
}

#[derive(Debug, Clone, Copy)]
pub struct Candidate {
    pub place: Place,
    pub kind: Kind,
    pub score: f32,
}

/// The lines that differ only in their numbers.
struct Shape {
    kind: Kind,
    /// How many other shapes with the same message came before it.
    rank: u32,
    /// Whether it begins a run of failures. The rest of them often follow from it.
    is_first: bool,
    count: u32,
    places: Vec<Place>,
}

pub struct Scan<'a> {
    classifier: &'a mut Classifier,
    next: Place,
    end: u64,
    shapes: HashMap<u64, Shape>,
    /// How many shapes each message has had.
    messages: HashMap<u64, u32>,
    /// The offset of the last failure.
    last_failure: Option<u64>,
    /// The number of the last candidate's line.
    last_line: Option<u64>,
    plain: Vec<u8>,
}

impl<'a> Scan<'a> {
    /// For a log that is kept from offset `start` to `end`.
    pub fn new(classifier: &'a mut Classifier, start: u64, end: u64) -> Self {
        let (shapes, messages, last_failure, last_line, plain) = Default::default();
        Self {
            classifier,
            next: Place { offset: start, line: 1 },
            end,
            shapes,
            messages,
            last_failure,
            last_line,
            plain,
        }
    }

    pub fn offset(&self) -> u64 {
        self.next.offset
    }

    /// Counts the lines of the next bytes, and does not search them.
    pub fn skip(&mut self, raw: &[u8]) {
        self.next.offset += raw.len() as u64;
        self.next.line += bytecount::count(raw, b'\n') as u64;
    }

    /// Searches the next bytes. A line that they do not end is taken as whole.
    pub fn search(&mut self, raw: &[u8]) {
        let thorough_from = self.end.saturating_sub(THOROUGH_BYTES);
        let far = thorough_from.saturating_sub(self.next.offset).min(raw.len() as u64) as usize;
        let (far, near) = raw.split_at(memchr(b'\n', &raw[far..]).filter(|_| far > 0).map_or(far, |at| far + at + 1));
        self.search_part(far, false);
        self.search_part(near, true);
    }

    fn search_part(&mut self, mut raw: &[u8], is_thorough: bool) {
        let most_effort = MOST_EFFORT.max(self.classifier.effort + EFFORT_OF_A_CHUNK);
        while !raw.is_empty() {
            let found = match self.classifier.effort {
                _ if is_thorough => Some(0),
                effort if effort < MOST_EFFORT / 2 => self.classifier.find_keyword(raw, Keywords::All),
                effort if effort < most_effort => self.classifier.find_keyword(raw, Keywords::Strong),
                _ => None,
            };
            let Some(at) = found else { return self.skip(raw) };
            let start = memrchr(b'\n', &raw[..at]).map_or(0, |newline| newline + 1);
            let end = memchr(b'\n', &raw[at..]).map_or(raw.len(), |newline| at + newline + 1);
            self.skip(&raw[..start]);
            self.consider(&raw[start..end]);
            self.next.offset += (end - start) as u64;
            self.next.line += u64::from(raw[end - 1] == b'\n');
            raw = &raw[end..];
        }
    }

    fn consider(&mut self, raw: &[u8]) {
        if raw.trim_ascii().is_empty() {
            return;
        }
        line::strip(raw, &mut self.plain);
        let text = self.classifier.without_prefix(&self.plain);
        let (kind, shape) = self.classifier.classify(text);
        // A line of many chunks is one candidate.
        if weight(kind) == 0.0 || self.last_line.replace(self.next.line) == Some(self.next.line) {
            return;
        }
        let is_first = kind.is_failure()
            && self
                .last_failure
                .replace(self.next.offset)
                .is_none_or(|last| self.next.offset - last > GAP_BETWEEN_RUNS);
        let shape = self.shapes.entry(shape).or_insert_with(|| {
            let seen = self.messages.entry(line::message(text)).or_default();
            *seen += 1;
            Shape { kind, is_first, rank: *seen - 1, count: 0, places: vec![] }
        });
        shape.count += 1;
        shape.places.truncate(PLACES_OF_A_SHAPE - 1);
        shape.places.push(self.next);
        if self.shapes.len() >= MOST_SHAPES {
            self.forget_the_worse_half();
        }
    }

    fn forget_the_worse_half(&mut self) {
        let mut shapes: Vec<_> = self.shapes.drain().collect();
        // Of equals the earliest stay, as later errors often follow from them. Those near the end score higher anyway.
        let key =
            |shape: &Shape| (std::cmp::Reverse(shape.score(shape.places[0], self.end).to_bits()), shape.places[0]);
        shapes.sort_by_cached_key(|(_, shape)| key(shape));
        self.shapes.extend(shapes.into_iter().take(MOST_SHAPES / 2));
        if self.messages.len() >= MOST_SHAPES {
            self.messages.retain(|_, shapes| *shapes > 1);
        }
        if self.messages.len() >= MOST_SHAPES {
            self.messages.clear();
        }
    }

    /// The best first.
    pub fn candidates(self) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for shape in self.shapes.values() {
            for (repeats, &place) in shape.places.iter().enumerate() {
                let score = shape.score(place, self.end) / (1.0 + 0.1 * repeats as f32);
                candidates.push(Candidate { place, kind: shape.kind, score });
            }
        }
        candidates.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.place.cmp(&b.place)));
        candidates.truncate(MOST_CANDIDATES);
        candidates
    }
}

fn weight(kind: Kind) -> f32 {
    match kind {
        Kind::Failure | Kind::FailedTest => 10.0,
        Kind::Suspect | Kind::Verdict => 4.0,
        Kind::Mention => 1.5,
        _ => 0.0,
    }
}

impl Shape {
    /// The constants were tuned on build logs, as docs/failures.md says. Halving or doubling one changes little.
    fn score(&self, place: Place, end: u64) -> f32 {
        // What a build went on from for long is less likely to be what failed it.
        let nearness = 0.5 + 0.5 / (1.0 + (end - place.offset) as f32 / 50_000.0);
        let novelty = 1.0 / (1.0 + 0.3 * self.rank as f32);
        let rarity = 1.0 / (1.0 + 0.1 * (self.count as f32).ln());
        weight(self.kind) * nearness * novelty * rarity * if self.is_first { 1.2 } else { 1.0 }
    }
}
