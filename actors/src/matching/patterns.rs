//! Users' regular expressions, within limits. The engine is the `regex` crate's, which never backtracks without bound.

use std::ops::Range;
use std::sync::Arc;

use regex_automata::Input;
use regex_automata::meta::{BuildError, Regex};

use crate::job::blocking;
use crate::model::{Error, Result, Size, text};

const MAX_PATTERNS: usize = 16;
const MAX_PATTERN_BYTES: usize = 1024;
/// The time that a byte of output can take grows with this.
const MAX_COMPILED_BYTES: usize = 2 << 20;
const SHOWN_CHARS: usize = 60;

#[derive(Clone)]
pub struct Patterns(Arc<Regex>);

impl Patterns {
    /// A refusal names `field`. Compiling can take tens of milliseconds, so it is kept off the async threads.
    pub async fn compile(field: &'static str, sources: Vec<String>) -> Result<Self> {
        blocking(move || Self::new(&sources).map_err(|why| Error::invalid(format!("{field}: {why}")))).await
    }

    pub(super) fn new(sources: &[String]) -> Result<Self, String> {
        if sources.len() > MAX_PATTERNS {
            return Err(format!("give at most {MAX_PATTERNS} patterns; `a|b` joins two"));
        }
        if sources.iter().any(|source| !(1..=MAX_PATTERN_BYTES).contains(&source.len())) {
            return Err(format!("a pattern must have 1 to {MAX_PATTERN_BYTES} bytes; `.` matches any line"));
        }
        for source in sources {
            let parsed = regex_syntax::parse(source).map_err(|error| misspelt(source, &error))?;
            if needs_line_break(&parsed) {
                let shown = text::abridged(source, SHOWN_CHARS);
                return Err(format!("`{shown}` needs a line break, but each line is matched alone; `$` is its end"));
            }
        }
        let config = Regex::config().nfa_size_limit(Some(MAX_COMPILED_BYTES));
        let regex = Regex::builder().configure(config).build_many(sources).map_err(|error| unbuildable(&error))?;
        Ok(Self(Arc::new(regex)))
    }

    /// Where a match within `span` begins. `^`, `$` and `\b` still see the text around the span.
    pub(super) fn find(&self, line: &str, span: Range<usize>) -> Option<usize> {
        self.0.search(&Input::new(line).span(span)).map(|found| found.start())
    }
}

/// Whether every match would hold a line break, so that there can be none.
fn needs_line_break(pattern: &regex_syntax::hir::Hir) -> bool {
    use regex_syntax::hir::HirKind;
    match pattern.kind() {
        HirKind::Literal(text) => text.0.iter().any(|byte| matches!(byte, b'\n' | b'\r')),
        HirKind::Capture(group) => needs_line_break(&group.sub),
        HirKind::Repetition(repeated) => repeated.min > 0 && needs_line_break(&repeated.sub),
        HirKind::Concat(parts) => parts.iter().any(needs_line_break),
        HirKind::Alternation(choices) => choices.iter().all(needs_line_break),
        _ => false,
    }
}

fn misspelt(source: &str, error: &regex_syntax::Error) -> String {
    let (offset, fault) = match error {
        regex_syntax::Error::Parse(error) => (error.span().start.offset, error.kind().to_string()),
        regex_syntax::Error::Translate(error) => (error.span().start.offset, error.kind().to_string()),
        other => return other.to_string(),
    };
    let (shown, position) = (text::abridged(source, SHOWN_CHARS), source[..offset].chars().count() + 1);
    format!(
        "`{shown}` is not a regular expression: at character {position}, {fault}; \
         a backslash makes punctuation stand for itself"
    )
}

fn unbuildable(error: &BuildError) -> String {
    match error.size_limit() {
        Some(limit) => format!("compiles to more than {}; use smaller counts in {{…}}", Size(limit as u64)),
        None => error.to_string(),
    }
}
