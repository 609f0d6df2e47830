//! Compiles users' regular expressions within limits. The engine is the `regex` crate's, which runs in linear time.

use std::ops::Range;
use std::sync::Arc;

use regex_automata::Input;
use regex_automata::meta::{BuildError, Regex};
use regex_automata::nfa::thompson::WhichCaptures;
use regex_syntax::ast::parse::Parser;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look, Repetition};

use super::cost::{ClassCost, expanded_length};
use crate::job::blocking;
use crate::model::{Error, Result, Size, text};

const MAX_PATTERNS: usize = 16;
const MAX_PATTERN_BYTES: usize = 1024;
const MAX_COMPILED_BYTES: usize = 2 << 20;
/// Up to this [`expanded_length`], the worst piece of a line takes a fraction of a second. Above it, it can take many.
const MAX_QUICK_LENGTH: u64 = 1000;
const SHOWN_CHARS: usize = 60;

#[derive(Clone)]
pub struct Patterns {
    regex: Arc<Regex>,
    may_be_slow: bool,
}

impl Patterns {
    /// Compiles on a blocking thread, as it can take a fraction of a second. An error names the request's `field`.
    pub async fn compile(field: &'static str, sources: Vec<String>) -> Result<Self> {
        blocking(move || Self::new(&sources).map_err(|why| Error::invalid(format!("{field}: {why}")))).await
    }

    /// For text of many lines, each of which is still matched alone.
    pub async fn compile_for_blocks(field: &'static str, source: String) -> Result<Self> {
        let compile = move || {
            Self::check(std::slice::from_ref(&source))?;
            Self::from_parsed(&[within_line(parse(&source)?)])
        };
        blocking(compile).await.map_err(|why| Error::invalid(format!("{field}: {why}")))
    }

    /// For the patterns of a task that was accepted already, perhaps by a release with looser limits.
    pub(super) async fn compile_stored(sources: Vec<String>) -> Result<Self> {
        blocking(move || Self::build(&sources).map_err(Error::invalid)).await
    }

    pub(super) fn new(sources: &[String]) -> Result<Self, String> {
        Self::check(sources).and_then(|()| Self::build(sources))
    }

    fn check(sources: &[String]) -> Result<(), String> {
        if sources.len() > MAX_PATTERNS {
            return Err(format!("give at most {MAX_PATTERNS} patterns; `a|b` joins two"));
        }
        if sources.iter().any(|source| !(1..=MAX_PATTERN_BYTES).contains(&source.len())) {
            return Err(format!("a pattern must have 1 to {MAX_PATTERN_BYTES} bytes; `.` matches any line"));
        }
        let mut cost = ClassCost::default();
        for source in sources {
            cost.add(&Parser::new().parse(source).map_err(|error| syntax_error(source, &error.into()))?)?;
        }
        Ok(())
    }

    fn build(sources: &[String]) -> Result<Self, String> {
        Self::from_parsed(&sources.iter().map(|source| parse(source)).collect::<Result<Vec<_>, _>>()?)
    }

    fn from_parsed(parsed: &[Hir]) -> Result<Self, String> {
        // Groups are never read, and would each take memory for every state of the automaton.
        let config = Regex::config().nfa_size_limit(Some(MAX_COMPILED_BYTES)).which_captures(WhichCaptures::Implicit);
        let regex = Regex::builder().configure(config).build_many_from_hir(parsed);
        let length = parsed.iter().map(expanded_length).fold(0, u64::saturating_add);
        Ok(Self {
            regex: Arc::new(regex.map_err(|error| build_error(&error))?),
            may_be_slow: length > MAX_QUICK_LENGTH,
        })
    }

    /// Whether one call of [`Self::find`] can take seconds.
    pub(super) fn may_be_slow(&self) -> bool {
        self.may_be_slow
    }

    /// Where a match within `span` begins. `^`, `$` and `\b` still see the text around the span.
    pub(super) fn find(&self, line: &str, span: Range<usize>) -> Option<usize> {
        self.regex.search(&Input::new(line).span(span)).map(|found| found.start())
    }
}

fn parse(source: &str) -> Result<Hir, String> {
    let parsed = regex_syntax::parse(source).map_err(|error| syntax_error(source, &error))?;
    if needs_line_break(&parsed) {
        let shown = text::abridged(source, SHOWN_CHARS);
        return Err(format!("`{shown}` needs a line break, but each line is matched alone; `$` is its end"));
    }
    Ok(parsed)
}

/// Whether every match would contain a line break. Such a pattern can never match one line.
fn needs_line_break(pattern: &Hir) -> bool {
    match pattern.kind() {
        HirKind::Literal(text) => text.0.iter().any(|byte| matches!(byte, b'\n' | b'\r')),
        HirKind::Capture(group) => needs_line_break(&group.sub),
        HirKind::Repetition(repeated) => repeated.min > 0 && needs_line_break(&repeated.sub),
        HirKind::Concat(parts) => parts.iter().any(needs_line_break),
        HirKind::Alternation(choices) => choices.iter().all(needs_line_break),
        _ => false,
    }
}

/// The pattern, changed so that no match crosses a newline and its anchors match at each line's ends.
fn within_line(pattern: Hir) -> Hir {
    let each = |parts: Vec<Hir>| parts.into_iter().map(within_line).collect();
    match pattern.into_kind() {
        HirKind::Empty => Hir::empty(),
        HirKind::Literal(text) if text.0.contains(&b'\n') => Hir::fail(),
        HirKind::Literal(text) => Hir::literal(text.0),
        HirKind::Class(class) => {
            // A class of bytes has only ASCII, as the parser refuses what could match invalid UTF-8.
            let mut class = match class {
                Class::Unicode(class) => class,
                Class::Bytes(class) => class.to_unicode_class().unwrap_or_else(ClassUnicode::empty),
            };
            class.difference(&ClassUnicode::new([ClassUnicodeRange::new('\n', '\n')]));
            Hir::class(Class::Unicode(class))
        }
        HirKind::Look(Look::Start) => Hir::look(Look::StartLF),
        HirKind::Look(Look::End) => Hir::look(Look::EndLF),
        HirKind::Look(look) => Hir::look(look),
        HirKind::Repetition(repeated) => {
            Hir::repetition(Repetition { sub: within_line(*repeated.sub).into(), ..repeated })
        }
        HirKind::Capture(group) => within_line(*group.sub),
        HirKind::Concat(parts) => Hir::concat(each(parts)),
        HirKind::Alternation(choices) => Hir::alternation(each(choices)),
    }
}

fn syntax_error(source: &str, error: &regex_syntax::Error) -> String {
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

fn build_error(error: &BuildError) -> String {
    match error.size_limit() {
        Some(limit) => format!("compiles to more than {}; use smaller counts in {{…}}", Size(limit as u64)),
        None => error.to_string(),
    }
}
