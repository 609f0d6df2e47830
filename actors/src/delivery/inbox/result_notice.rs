//! The notice of a task's end.

use super::elements::{COMMAND_CHARS, last_chars, log_path, untold, write_notice};
use crate::model::{CauseKind, ErrorExcerpt, Event, Task, escaped_chars, text};

const GUIDANCE: &str = "This result is final. No status call is needed.";
/// A notice has at most this many characters, unless its task asked for more output than the default.
const MOST_CHARS: usize = 5000;
const DEFAULT_OUTPUT_CHARS: usize = 2000;
/// To fit, the output is cut down to this before the errors are cut.
const FEWEST_OUTPUT_CHARS: usize = 500;
const REASON_CHARS: usize = 500;

/// `output_chars` bounds the output, and the errors too.
pub fn write(block: &mut String, task: &Task, event: &Event, output_chars: usize) {
    let all = event.output.as_deref().unwrap_or_default().chars().count();
    let mut text = notice(task, event, output_chars, output_chars);
    if all <= DEFAULT_OUTPUT_CHARS {
        let (mut output_chars, mut error_chars) = (all.min(output_chars), output_chars.min(MOST_CHARS));
        while text.chars().count() > MOST_CHARS && output_chars + error_chars > 0 {
            let cuts_output = output_chars > FEWEST_OUTPUT_CHARS || error_chars == 0;
            let chars = if cuts_output { &mut output_chars } else { &mut error_chars };
            *chars = *chars * 15 / 16;
            text = notice(task, event, output_chars, error_chars);
        }
    }
    *block += &text;
}

fn notice(task: &Task, event: &Event, output_chars: usize, error_chars: usize) -> String {
    let (output, errors) = (Tail::of(event, output_chars), errors(&event.errors, error_chars));
    let codes = |codes: &Vec<i32>| codes.iter().map(i32::to_string).collect::<Vec<_>>().join(" ");
    let note = note(task, &output, errors.is_some());
    let elements = [
        ("task-id", Some(task.id.to_string())),
        ("name", Some(fitted(&task.name, text::MAX_NAME_CHARS))),
        ("command", Some(fitted(&task.command, COMMAND_CHARS))),
        ("status", Some(task.status.to_string())),
        // The exit code says as much.
        ("cause", task.cause.filter(|&cause| cause != CauseKind::Exit).map(|cause| cause.to_string())),
        ("exit-code", task.exit_code.map(|code| code.to_string())),
        ("pipe-status", task.pipe_status.as_ref().map(codes)),
        ("signal", task.signal.map(|signal| signal.to_string())),
        ("reason", task.reason.as_ref().map(|reason| fitted(reason, REASON_CHARS))),
        ("attempt", task.attempt_of_all()),
        ("duration", task.duration().map(text::duration)),
        ("progress", task.progress.clone()),
        ("leftovers", leftovers(task)),
        ("node", task.node.clone()),
        ("log-path", log_path(task)),
        ("folder", task.folder.as_ref().map(|folder| text::one_line(&folder.path.to_string_lossy(), usize::MAX))),
        ("errors", errors),
        ("output", Some(output.text.to_owned())),
        ("note", note),
        ("watch", untold(event.untold)),
    ];
    let hints = event.hints.iter().map(|hint| ("hint", Some(hint.clone())));
    let elements = elements.into_iter().chain(hints).chain([("guidance", Some(GUIDANCE.to_owned()))]);
    let mut notice = String::new();
    write_notice(&mut notice, "background-task-notification", elements);
    notice
}

/// Abridged to `max_chars`, and further if escaping would more than double that.
fn fitted(text: &str, max_chars: usize) -> String {
    let line = text::abridged(text, max_chars);
    if escaped_chars(&line) <= 2 * max_chars { line } else { text::abridged(text, 2 * max_chars / "&amp;".len()) }
}

/// The part of an event's output that is shown.
struct Tail<'a> {
    text: &'a str,
    /// How many bytes of output came before it, at the least.
    cut: Option<u64>,
}

impl<'a> Tail<'a> {
    fn of(event: &'a Event, max_chars: usize) -> Self {
        let whole = event.output.as_deref().unwrap_or_default();
        let mut text = last_chars(whole, max_chars);
        let begins_on_line = match &whole[..whole.len() - text.len()] {
            "" => event.output_cut.is_none(),
            before => before.ends_with('\n'),
        };
        if !begins_on_line {
            text = text::without_partial_line(text);
        }
        let dropped = Some((whole.len() - text.len()) as u64).filter(|&bytes| bytes > 0);
        Self { text, cut: event.output_cut.into_iter().chain(dropped).reduce(|a, b| a + b) }
    }
}

/// As many whole lines of the passages as fit, from the first on.
fn errors(errors: &[ErrorExcerpt], mut room: usize) -> Option<String> {
    let mut fitting = |error: &ErrorExcerpt| {
        let whole = error.to_string();
        let fits = |line: &&str| room.checked_sub(line.chars().count() + 1).map(|left| room = left).is_some();
        let lines: Vec<&str> = whole.lines().take_while(fits).collect();
        // The first is only the heading.
        (lines.len() > 1).then(|| lines.join("\n"))
    };
    errors.iter().map_while(&mut fitting).reduce(|first, second| format!("{first}\n{second}"))
}

fn note(task: &Task, output: &Tail, has_errors: bool) -> Option<String> {
    let (bytes, id) = (output.cut?, &task.id);
    let but = if has_errors { ", except for the passages in `errors`" } else { "" };
    let or_read = if task.pool.is_none() { "read the log, or " } else { "" };
    Some(format!("The first {bytes} bytes of output were cut{but}. For the rest, {or_read}run `taskward logs {id}`."))
}

fn leftovers(task: &Task) -> Option<String> {
    let count = match task.leftover_processes {
        0 => return None,
        1 => "1 process outlived the command and was".to_owned(),
        many => format!("{many} processes outlived the command and were"),
    };
    let programs = task.leftover_programs.join(", ");
    Some(format!("{count} stopped: {programs}. To keep such processes, use --leftovers wait or --leftovers leave."))
}
