//! Reading a task's log for its errors. All of it blocks.

use std::io;
use std::ops::Range;

use super::line::LINE_CHARS;
use super::search;
use super::select::PASSAGE_CHARS;
use crate::log::LogFile;
use crate::model::{ErrorExcerpt, Task, escaped_chars};
use crate::redact::Redactor;

/// The passages that best explain a failure, in the log's order, and within `max_chars` together.
///
/// Each of their lines begins at an offset within `wanted`.
pub fn errors_between(
    task: &Task,
    wanted: Range<u64>,
    max_chars: usize,
    redactor: &Redactor,
) -> io::Result<Vec<ErrorExcerpt>> {
    let log = LogFile::open(task)?;
    let read = |Range { start, end }| {
        let (from, raw) = log.read(start, end)?;
        // Output that a running task drops meanwhile keeps its place, so that offsets stay true.
        Ok(if from == start { raw } else { [&vec![0; (from - start) as usize], &raw[..]].concat().into() })
    };
    let mut passages = search::passages(read, log.first_offset()..task.bytes, wanted, max_chars)?;

    // Masks and replacement characters can make a text longer than was planned. Then the worst passage pays.
    passages.sort_by(|a, b| b.value.total_cmp(&a.value));
    let (mut errors, mut room) = (Vec::new(), max_chars);
    for passage in passages {
        let whole = log.text(passage.bytes.start, passage.bytes.end, redactor)?;
        room = room.saturating_sub(PASSAGE_CHARS);
        let fits = |line: &String| room.checked_sub(escaped_chars(line) + 1).map(|left| room = left).is_some();
        let text = whole.lines().map(shortened).take_while(fits).collect::<Vec<_>>().join("\n");
        if !text.trim().is_empty() {
            errors.push(ErrorExcerpt { line: passage.line, text: text.trim_end().to_owned(), stream: None });
        }
    }
    errors.sort_by_key(|error| error.line);
    Ok(errors)
}

fn shortened(line: &str) -> String {
    match line.char_indices().nth(LINE_CHARS) {
        Some(_) => line.chars().take(LINE_CHARS - 1).chain(['…']).collect(),
        None => line.trim_end().to_owned(),
    }
}
