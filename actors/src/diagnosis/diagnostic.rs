//! The lines around a candidate, and which of them belong to it.

use std::ops::Range;

use memchr::{memchr_iter, memrchr_iter};

use super::line;
use super::rules::{Classifier, Kind};
use super::scan::Place;
use crate::model::escaped_chars;

/// On each side of a candidate.
const MOST_LINES: usize = 100;
const MOST_DIFF_LINES: usize = 25;
const CORE_CHARS_ABOVE: usize = 400;
const CORE_CHARS_BELOW: usize = 600;

pub struct Line {
    pub place: Place,
    pub end: u64,
    pub kind: Kind,
    /// The room it takes in a notice, with its newline.
    pub chars: usize,
    pub shape: u64,
    indent: usize,
}

pub struct Diagnostic {
    /// With those around it.
    pub lines: Vec<Line>,
    /// The index of the candidate.
    pub head: usize,
    /// The lines that belong to it.
    pub extent: Range<usize>,
}

impl Diagnostic {
    /// `before` ends where the line at `place` begins, and `after` begins there. Both are of whole lines.
    pub fn around(place: Place, before: &[u8], after: &[u8], classifier: &mut Classifier) -> Self {
        let before = &before[memrchr_iter(b'\n', before).nth(MOST_LINES).map_or(0, |newline| newline + 1)..];
        let after = &after[..memchr_iter(b'\n', after).nth(MOST_LINES).map_or(after.len(), |newline| newline + 1)];
        let earlier = bytecount::count(before, b'\n') as u64;
        let mut next = Place { offset: place.offset - before.len() as u64, line: place.line.saturating_sub(earlier) };
        let (mut lines, mut plain) = (Vec::new(), Vec::new());
        for raw in [before, after].into_iter().flat_map(|raw| raw.split_inclusive(|&byte| byte == b'\n')) {
            line::strip(raw, &mut plain);
            let text = classifier.without_prefix(&plain);
            let (kind, shape) = classifier.classify(text);
            let (chars, indent) = (escaped_chars(&plain) + 1, line::indent(text));
            let end = next.offset + raw.len() as u64;
            lines.push(Line { place: next, end, kind, chars, shape, indent });
            next = Place { offset: end, line: next.line + 1 };
        }
        let head = earlier as usize;
        let extent = head - lines_above(&lines[..head], &lines[head])..head + 1 + lines_below(&lines[head..]);
        Self { lines, head, extent }
    }

    /// The whole of a short diagnostic, or the part of a long one that is nearest to its head.
    pub fn core(&self) -> Range<usize> {
        let Self { lines, head, extent } = self;
        let above = fitting(lines[extent.start..*head].iter().rev(), CORE_CHARS_ABOVE);
        head - above..head + 1 + fitting(lines[head + 1..extent.end].iter(), CORE_CHARS_BELOW)
    }
}

fn fitting<'a>(lines: impl Iterator<Item = &'a Line>, mut room: usize) -> usize {
    lines.take_while(|line| room.checked_sub(line.chars).map(|left| room = left).is_some()).count()
}

/// How many of the last lines of `above` lead up to `head`.
fn lines_above(above: &[Line], head: &Line) -> usize {
    let upward = || above.iter().rev();
    let is_unrelated = |line: &Line| matches!(line.kind, Kind::Progress | Kind::Warning);
    if head.kind == Kind::Verdict {
        let step = upward().take_while(|line| !is_unrelated(line) && !line.kind.is_failure()).count();
        let Some(start) = (above.len() - step).checked_sub(1) else { return step };
        // A warning or an error that the step's output begins with has its own lines.
        return if above[start].kind == Kind::Progress { step } else { step - lines_below(&above[start..]) };
    }
    let frames = upward().take_while(|line| line.indent > head.indent && !is_unrelated(line)).count();
    // Python's exceptions come after their frames. Other indented lines end the diagnostic before this one.
    let is_traceback = upward().nth(frames).is_some_and(|line| line.kind == Kind::Introduction);
    let frames = if is_traceback { frames } else { 0 };
    let introduction = upward().skip(frames).take_while(|line| line.kind == Kind::Introduction).count();
    // A linter names the file above its findings, and a test runner the test.
    let is_heading = |line: &Line| matches!(line.kind, Kind::Other | Kind::Mention) && line.indent < head.indent;
    (frames + introduction).max(above.last().is_some_and(is_heading).into())
}

/// Whether a location or a stack frame comes soon, as it does after a diff of the expected and the actual value.
fn leads_to_detail(lines: &[Line]) -> bool {
    let mut kinds = lines.iter().take(MOST_DIFF_LINES).map(|line| line.kind);
    kinds.find(|kind| !matches!(kind, Kind::Blank | Kind::Other | Kind::Mention | Kind::Suspect)) == Some(Kind::Detail)
}

/// How many lines after the first of `lines` go on with it.
fn lines_below(lines: &[Line]) -> usize {
    let (head, mut count) = (&lines[0], 0);
    for (index, line) in lines.iter().enumerate().skip(1) {
        let blanks = index - count - 1;
        let goes_on = match line.kind {
            Kind::Blank if blanks < 2 => continue,
            Kind::Blank | Kind::Progress | Kind::Warning | Kind::Verdict => false,
            _ if head.kind == Kind::Verdict => false,
            Kind::Detail => true,
            _ if line.indent > head.indent => true,
            Kind::Failure | Kind::Introduction => head.kind == Kind::FailedTest && index <= 3,
            Kind::FailedTest => false,
            // Lines that differ only in their numbers are a program's own output.
            _ if lines.get(index + 1).is_some_and(|next| next.shape == line.shape) => false,
            _ if head.kind.is_failure() => blanks == 0 || count == 0 || leads_to_detail(&lines[index..]),
            _ => index == 1,
        };
        if !goes_on {
            break;
        }
        count = index;
    }
    count
}
