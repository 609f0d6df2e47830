//! Filling the room with the best of a log's diagnostics.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::diagnostic::{Diagnostic, Line};
use super::rules::Kind;
use super::scan::Candidate;

/// What a notice spends on saying where a passage is.
pub const PASSAGE_CHARS: usize = 16;
/// What is worth less than this share of the best candidate would only distract from it.
const LEAST_SHARE: f32 = 0.12;
const SHARE_OF_A_REPEAT: f32 = 0.2;

/// How a line outside a diagnostic's core is valued: its share of the core's value, which halves at a distance.
struct Decay {
    share: f32,
    halved_at_chars: f32,
}

const REST_OF_DIAGNOSTIC: Decay = Decay { share: 0.7, halved_at_chars: 3000.0 };
const CONTEXT_ABOVE: Decay = Decay { share: 0.25, halved_at_chars: 500.0 };
const CONTEXT_BELOW: Decay = Decay { share: 0.3, halved_at_chars: 500.0 };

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

pub struct Selection {
    least_value: f32,
    /// Whether the log has a line that plainly reports a failure. If not, even a warning may be the cause.
    has_failure: bool,
    diagnostics: Vec<Diagnostic>,
    offers: Vec<Offer>,
    cores: HashSet<Vec<u64>>,
}

impl Selection {
    pub fn beside(best: &Candidate) -> Self {
        let (diagnostics, offers, cores) = Default::default();
        Self { least_value: best.score * LEAST_SHARE, has_failure: best.kind.is_failure(), diagnostics, offers, cores }
    }

    pub fn wants(&self, value: f32) -> bool {
        value >= self.least_value
    }

    /// Offers the core as one, and then each further line by itself.
    pub fn add(&mut self, diagnostic: Diagnostic, score: f32) {
        let core = diagnostic.core();
        let is_new = self.cores.insert(diagnostic.lines[core.clone()].iter().map(|line| line.shape).collect());
        let value = if is_new { score } else { score * SHARE_OF_A_REPEAT };
        self.offer(core.clone(), value);
        self.offer_outward(&diagnostic, (0..core.start).rev(), value, &CONTEXT_ABOVE);
        self.offer_outward(&diagnostic, core.end..diagnostic.lines.len(), value, &CONTEXT_BELOW);
        self.diagnostics.push(diagnostic);
    }

    fn offer(&mut self, lines: Range<usize>, value: f32) {
        if self.wants(value) {
            self.offers.push(Offer { value, diagnostic: self.diagnostics.len(), lines });
        }
    }

    fn offer_outward(&mut self, of: &Diagnostic, outward: impl Iterator<Item = usize>, value: f32, context: &Decay) {
        let mut distance = 0.0;
        for at in outward {
            let line = &of.lines[at];
            let decay = match line.kind {
                _ if of.extent.contains(&at) => &REST_OF_DIAGNOSTIC,
                Kind::Blank => context,
                Kind::Failure | Kind::FailedTest => return,
                Kind::Progress if at > of.head => return,
                Kind::Progress | Kind::Warning | Kind::Detail | Kind::Introduction if self.has_failure => return,
                _ if at > 0 && line.shape == of.lines[at - 1].shape => return,
                _ => context,
            };
            distance += line.chars as f32;
            self.offer(at..at + 1, value * decay.share / (1.0 + distance / decay.halved_at_chars));
        }
    }

    /// Takes the best offers that fit. Lines that begin after the offset `before` are shown already.
    pub fn fill(mut self, before: u64, mut room: usize) -> Vec<Passage> {
        self.offers.sort_by(|a, b| b.value.total_cmp(&a.value));
        let mut chosen: BTreeMap<u64, (&Line, f32)> = BTreeMap::new();
        for Offer { value, diagnostic, lines: offered } in self.offers {
            let Diagnostic { lines, head, .. } = &self.diagnostics[diagnostic];
            let is_shown = |line: &Line| line.place.offset > before || chosen.contains_key(&line.place.line);
            let chars = |Range { start, end }: Range<usize>| {
                let is_joined = lines[start.saturating_sub(1)..lines.len().min(end + 1)].iter().any(is_shown);
                let own: usize = lines[start..end].iter().filter(|line| !is_shown(line)).map(|line| line.chars).sum();
                if is_joined { own } else { own + PASSAGE_CHARS }
            };
            let taken = match offered {
                Range { end, .. } if end <= *head && !is_shown(&lines[end]) => continue,
                Range { start, .. } if start > *head && !is_shown(&lines[start - 1]) => continue,
                // In very little room, a diagnostic's first line is better than nothing.
                core if core.contains(head) && chosen.is_empty() && chars(core.clone()) > room => *head..head + 1,
                offered => offered,
            };
            if let Some(left) = room.checked_sub(chars(taken.clone())) {
                let new: Vec<&Line> = lines[taken].iter().filter(|line| !is_shown(line)).collect();
                chosen.extend(new.into_iter().map(|line| (line.place.line, (line, value))));
                room = left;
            }
        }
        joined(chosen.into_values())
    }
}

fn joined<'a>(lines: impl Iterator<Item = (&'a Line, f32)>) -> Vec<Passage> {
    let mut passages: Vec<Passage> = Vec::new();
    for (line, value) in lines {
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
