//! The errors of a task's result, which share a notice with its output.

use tokio::sync::Semaphore;

use super::reader::errors_between;
use crate::job::blocking;
use crate::log::{Excerpt, LogFile};
use crate::model::{ErrorExcerpt, LogOffsets, Status, Stream, Task, escaped_chars, text};
use crate::redact::Redactor;

/// What a notice of 5,000 characters leaves after its tags and fixed sentences.
const SHARED_CHARS: usize = 4400;
const DEFAULT_OUTPUT_CHARS: usize = 2000;
const FEWEST_CHARS: usize = 1200;
const MOST_CHARS: usize = 2600;
/// Whoever stops many tasks waits for all their results, and knows why they ended.
const MOST_BYTES_IF_CANCELLED: u64 = 256 << 10;

/// Bounds the memory and the processors that a burst of failures takes.
static SEARCHES: Semaphore = Semaphore::const_new(4);

/// The passages from before `output` that explain the end of the attempt whose output began at `since`.
///
/// A log that cannot be read has none.
pub async fn errors_of(
    task: &Task,
    since: LogOffsets,
    output: &Excerpt,
    hints: &[String],
    notice_chars: u32,
    redactor: Redactor,
) -> Vec<ErrorExcerpt> {
    let is_wanted = match task.status {
        Status::Succeeded => task.pipe_status.is_some(),
        Status::Cancelled => task.bytes_on_disk() <= MOST_BYTES_IF_CANCELLED,
        _ => true,
    };
    if !is_wanted || notice_chars == 0 || output.cut.is_none() {
        return Vec::new();
    }
    let room = room(task, &output.text, hints).min(notice_chars as usize * MOST_CHARS / DEFAULT_OUTPUT_CHARS);
    let (task, output) = (task.clone(), output.clone());
    let _turn = SEARCHES.acquire().await;
    blocking(move || match task.clone().seen_by(Stream::Stderr) {
        Ok(stderr) if stderr.bytes > 0 => of_both(&task, &stderr, since, &output.text, room, &redactor),
        _ => of_one(&task, since.offset, output.cut, room, &redactor),
    })
    .await
}

fn room(task: &Task, output: &str, hints: &[String]) -> usize {
    let (command, path) = (text::abridged(&task.command, 500), task.log_path.to_string_lossy());
    let texts = [&task.name, &command, task.reason.as_deref().unwrap_or_default(), &path, output];
    let taken: usize = texts.into_iter().chain(hints.iter().map(String::as_str)).map(escaped_chars).sum();
    // Whoever asks for more output gets a longer notice, and not fewer errors.
    let extra_output = output.chars().count().saturating_sub(DEFAULT_OUTPUT_CHARS);
    (SHARED_CHARS + extra_output).saturating_sub(taken).clamp(FEWEST_CHARS, MOST_CHARS)
}

fn of_one(log: &Task, since: u64, cut: Option<u64>, room: usize, redactor: &Redactor) -> Vec<ErrorExcerpt> {
    cut.and_then(|before| errors_between(log, since..before, room, redactor).ok()).unwrap_or_default()
}

/// Stdout gets up to half of the room, and all that stderr leaves. Test runners report there, and compilers on stderr.
fn of_both(
    stdout: &Task,
    stderr: &Task,
    since: LogOffsets,
    output: &str,
    room: usize,
    redactor: &Redactor,
) -> Vec<ErrorExcerpt> {
    let cut = |log: &Task, shown: &str| LogFile::open(log).ok()?.excerpt(shown.chars().count() as u32).ok()?.cut;
    let chars = |errors: &[ErrorExcerpt]| errors.iter().map(|error| escaped_chars(error.to_string()) + 1).sum();
    let (shown, shown_of_stderr) = output.split_once("[stderr]\n").unwrap_or(("", output));
    let of_stdout = |room| of_one(stdout, since.offset, cut(stdout, shown), room, redactor);

    let mut first = of_stdout(room / 2);
    let mut second =
        of_one(stderr, since.stderr_offset, cut(stderr, shown_of_stderr), room.saturating_sub(chars(&first)), redactor);
    second.iter_mut().for_each(|error| error.stream = Some(Stream::Stderr));
    if !first.is_empty() && chars(&second) < room / 2 {
        first = of_stdout(room - chars(&second));
    }
    [first, second].concat()
}
