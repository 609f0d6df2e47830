//! Where the secrets of a text are, and what is shown in their place.

use std::ops::Range;

const MARKER: &str = "[redacted]";
const SHORT_MARKER: &str = "***";

/// What replaces a secret of this many bytes. It is never longer, so masking keeps every size limit and offset.
pub fn marker(length: usize) -> &'static str {
    if length >= MARKER.len() { MARKER } else { &SHORT_MARKER[..length.min(SHORT_MARKER.len())] }
}

#[derive(Debug, Default, PartialEq)]
pub struct Secrets {
    pub ranges: Vec<Range<usize>>,
    /// Where the end of the text begins that more text could turn into a secret.
    pub unfinished: Option<usize>,
}

impl Secrets {
    pub(super) fn may_begin_at(&mut self, start: usize) {
        self.unfinished = Some(self.unfinished.map_or(start, |earlier| earlier.min(start)));
    }

    /// Puts the ranges in order, joins those that touch, and splits them at line breaks so that lines keep their numbers.
    pub fn tidied(mut self, text: &[u8]) -> Self {
        self.ranges.sort_unstable_by_key(|range| range.start);
        self.ranges.dedup_by(|next, joined| {
            let touches = next.start <= joined.end;
            if touches {
                joined.end = joined.end.max(next.end);
            }
            touches
        });
        let mut lines = Vec::new();
        for Range { mut start, end } in self.ranges {
            for stop in memchr::memchr2_iter(b'\n', b'\r', &text[start..end]).map(move |at| start + at).chain([end]) {
                lines.extend((start < stop).then_some(start..stop));
                start = stop + 1;
            }
        }
        self.ranges = lines;
        // A short secret that grows would get another marker.
        if let Some(last) = self.ranges.last().filter(|last| last.end == text.len() && last.len() < MARKER.len()) {
            self.may_begin_at(last.start);
        }
        // The part of a known secret that could also begin another one is masked already.
        if let Some(last) = self.ranges.last().filter(|last| last.end == text.len() && last.len() >= MARKER.len()) {
            self.unfinished = self.unfinished.filter(|&start| start < last.start);
        }
        self.unfinished = self.unfinished.filter(|&start| start < text.len());
        self
    }
}
