//! The parts that every kind of notice shares.

use std::fmt::Write;

use quick_xml::escape::partial_escape;

use crate::model::{Task, Untold, text};

pub const COMMAND_CHARS: usize = 500;

pub fn last_chars(text: &str, count: usize) -> &str {
    &text[text.char_indices().rev().take(count).last().map_or(text.len(), |(at, _)| at)..]
}

/// A reader would take a path on another node for one of its own.
pub fn log_path(task: &Task) -> Option<String> {
    task.pool.is_none().then(|| text::one_line(&task.log_path.to_string_lossy(), usize::MAX))
}

pub fn untold(Untold { held_back, unsearched_bytes }: Untold) -> Option<String> {
    let sentences = [
        (held_back > 0).then(|| format!("Further matching lines, held back: {held_back}.")),
        (unsearched_bytes > 0).then(|| format!("{unsearched_bytes} bytes of output may not have been searched.")),
    ];
    sentences.into_iter().flatten().reduce(|first, second| format!("{first} {second}"))
}

pub fn write_notice<'a>(block: &mut String, kind: &str, elements: impl IntoIterator<Item = (&'a str, Option<String>)>) {
    let _ = writeln!(block, "<{kind}>");
    for (tag, content) in elements {
        if let Some(content) = content {
            // The two characters that cleaning lets through and XML has no place for.
            let content = content.replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}");
            let _ = writeln!(block, "<{tag}>{}</{tag}>", partial_escape(&content));
        }
    }
    let _ = writeln!(block, "</{kind}>");
}
