//! The lines around a candidate, and which of them belong to it.

use std::ops::Range;

use memchr::memchr_iter;

use super::line;
use super::rules::{Classifier, Kind};
use super::scan::Place;
use super::select::p;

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
        let earlier = memchr_iter(b'\n', before).count() as u64;
        let mut next = Place { offset: place.offset - before.len() as u64, line: place.line - earlier };
        let (mut lines, mut plain) = (Vec::new(), Vec::new());
        for raw in [before, after].into_iter().flat_map(|raw| raw.split_inclusive(|&byte| byte == b'\n')) {
            line::strip(raw, &mut plain);
            let text = classifier.without_prefix(&plain);
            let (kind, shape) = (classifier.kind(text), line::shape(text));
            let (chars, indent) = (line::escaped_chars(&plain) + 1, text.len() - text.trim_ascii_start().len());
            let end = next.offset + raw.len() as u64;
            lines.push(Line { place: next, end, kind, chars, shape, indent });
            next = Place { offset: end, line: next.line + 1 };
        }
        let head = earlier as usize;
        let extent = head - lines_above(&lines[..head], &lines[head])..head + 1 + lines_below(&lines[head..]);
        Self { lines, head, extent }
    }
}

/// How many of the last lines of `above` lead up to `head`.
fn lines_above(above: &[Line], head: &Line) -> usize {
    let upward = || above.iter().rev();
    if head.kind == Kind::Verdict {
        return upward().take_while(|line| !matches!(line.kind, Kind::Progress | Kind::Warning)).count();
    }
    let is_inside = |line: &&Line| line.indent > head.indent && !matches!(line.kind, Kind::Progress | Kind::Warning);
    let frames = upward().take_while(is_inside).count();
    // Python's exceptions come after their frames. Other indented lines end the diagnostic before this one.
    let is_traceback = upward().nth(frames).is_some_and(|line| line.kind == Kind::Introduction);
    let frames = if is_traceback { frames } else { 0 };
    let introduction = upward().skip(frames).take_while(|line| line.kind == Kind::Introduction).count();
    // A linter names the file above its findings, and a test runner the test.
    let has_heading = upward().next().is_some_and(|line| {
        matches!(line.kind, Kind::Other | Kind::Mention)
            && (line.indent < head.indent || head.indent == 0 && line.indent == 0 && p(20, 0.0) > 0.5)
    });
    (frames + introduction).max(has_heading.into())
}

/// How many lines after the first of `lines` go on with it.
fn lines_below(lines: &[Line]) -> usize {
    let (head, mut count, mut blanks) = (&lines[0], 0, 0);
    for (index, line) in lines.iter().enumerate().skip(1) {
        let goes_on = match line.kind {
            Kind::Blank if blanks < 2 => {
                blanks += 1;
                continue;
            }
            Kind::Blank | Kind::Progress | Kind::Warning | Kind::Verdict => false,
            _ if head.kind == Kind::Verdict => false,
            Kind::Detail => true,
            _ if line.indent > head.indent => true,
            // The message that follows a failed test's name.
            Kind::Failure | Kind::Introduction => index <= 2 && line.shape != head.shape && blanks == 0,
            _ => head.kind == Kind::Failure && (blanks == 0 || count == 0) || index == 1,
        };
        if !goes_on {
            break;
        }
        (count, blanks) = (index, 0);
    }
    count
}
