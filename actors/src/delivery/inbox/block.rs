//! Notices as one block of text for a model.

use std::collections::BTreeMap;
use std::fmt::Write;

use quick_xml::escape::partial_escape;

use super::Notices;
use crate::model::{Event, EventKind, MAX_NOTICE_CHARS, Status, Task, Untold, text};
use crate::store::Waiting;

const COMMAND_CHARS: usize = 500;
const GUIDANCE: &str = "This result is final. No status call is needed.";
const MATCH_GUIDANCE: &str = "These lines matched the task's watch while it ran. This is not its final result.";

/// Shortens every notice's output, down to none, before it folds the oldest notice into the count: matches first.
pub fn render(Waiting { mut shown, folded }: Waiting, max_chars: Option<u64>) -> Notices {
    let mut folded: BTreeMap<Status, u64> = folded.into_iter().collect();
    let max_chars = max_chars.map_or(usize::MAX, |chars| chars as usize);
    let fits = |text: &String| text.len() <= max_chars || text.chars().count() <= max_chars;

    let mut text = block(&shown, &folded, usize::MAX);
    if !fits(&text) {
        while !shown.is_empty() && !fits(&block(&shown, &folded, 0)) {
            let first_match = shown.iter().position(|event| event.kind == EventKind::TaskMatched);
            shown.remove(first_match.unwrap_or(0)).task.inspect(|task| *folded.entry(task.status).or_default() += 1);
        }
        // The most characters of output that each notice can keep.
        let (mut fitting, mut too_many) = (0, MAX_NOTICE_CHARS as usize + 1);
        while too_many - fitting > 1 {
            let middle = fitting.midpoint(too_many);
            if fits(&block(&shown, &folded, middle)) { fitting = middle } else { too_many = middle }
        }
        text = block(&shown, &folded, fitting).chars().take(max_chars).collect();
    }
    Notices { notices: shown, folded: folded.values().sum(), text, ..Notices::default() }
}

fn block(shown: &[Event], folded: &BTreeMap<Status, u64>, output_chars: usize) -> String {
    let mut block = String::new();
    let ended = || folded.iter().filter(|(status, _)| status.is_final());
    let total: u64 = ended().map(|(_, count)| count).sum();
    if total > 0 {
        let counts: Vec<String> = ended().map(|(status, count)| format!("{count} {status}")).collect();
        let tasks = if total == 1 { "task" } else { "tasks" };
        let _ = writeln!(
            block,
            "[{total} earlier background {tasks} ended: {}. List the tasks to read the results.]",
            counts.join(", ")
        );
    }
    if let Some(&count) = folded.get(&Status::Running) {
        let notices = if count == 1 { "notice" } else { "notices" };
        let _ = writeln!(block, "[{count} {notices} of watch matches left out. Read the logs.]");
    }
    for event in shown {
        let write = if event.kind == EventKind::TaskMatched { match_notice } else { notice };
        event.task.as_ref().inspect(|task| write(&mut block, task, event, output_chars));
    }
    block
}

fn notice(block: &mut String, task: &Task, event: &Event, output_chars: usize) {
    let whole = event.output.as_deref().unwrap_or_default();
    let start = whole.char_indices().rev().take(output_chars).last().map_or(whole.len(), |(at, _)| at);
    let cut = match event.output_cut {
        _ if start > 0 => Some("Earlier output was cut".to_owned()),
        Some(bytes) => Some(format!("The first {bytes} bytes of output were cut")),
        None => None,
    };
    let or_read = if task.pool.is_none() { "read the log, or " } else { "" };
    let elements = [
        ("task-id", Some(task.id.to_string())),
        ("name", Some(task.name.clone())),
        ("command", Some(text::abridged(&task.command, COMMAND_CHARS))),
        ("status", Some(task.status.to_string())),
        ("exit-code", task.exit_code.map(|code| code.to_string())),
        ("signal", task.signal.map(|signal| signal.to_string())),
        ("reason", task.reason.clone()),
        ("attempt", task.attempt_of_all()),
        ("duration", task.duration().map(text::duration)),
        ("progress", task.progress.clone()),
        ("leftovers", leftovers(task)),
        ("node", task.node.clone()),
        ("log-path", log_path(task)),
        ("folder", task.folder.as_ref().map(|folder| text::one_line(&folder.path.to_string_lossy(), usize::MAX))),
        ("output", Some(whole[start..].to_owned())),
        ("note", cut.map(|cut| format!("{cut}. For the rest, {or_read}run `taskward logs {}`.", task.id))),
        ("watch", untold(event.untold)),
        ("guidance", Some(GUIDANCE.to_owned())),
    ];
    write_notice(block, "background-task-notification", elements);
}

fn match_notice(block: &mut String, task: &Task, event: &Event, output_chars: usize) {
    let lines = event.output.as_deref().unwrap_or_default();
    let shown: String = lines.chars().take(output_chars).collect();
    let cut = (shown.len() < lines.len()).then(|| "The lines were cut. For the rest, read the log.".to_owned());
    let elements = [
        ("task-id", Some(task.id.to_string())),
        ("name", Some(task.name.clone())),
        ("command", Some(text::abridged(&task.command, COMMAND_CHARS))),
        ("node", task.node.clone()),
        ("log-path", log_path(task)),
        ("lines", Some(shown)),
        ("note", cut),
        ("watch", untold(event.untold)),
        ("guidance", Some(MATCH_GUIDANCE.to_owned())),
    ];
    write_notice(block, "background-task-match", elements);
}

/// A reader would take a path on another node for one of its own.
fn log_path(task: &Task) -> Option<String> {
    task.pool.is_none().then(|| text::one_line(&task.log_path.to_string_lossy(), usize::MAX))
}

fn untold(Untold { held_back, unsearched_bytes }: Untold) -> Option<String> {
    let sentences = [
        (held_back > 0).then(|| format!("Further matching lines, held back: {held_back}.")),
        (unsearched_bytes > 0).then(|| format!("{unsearched_bytes} bytes of output may not have been searched.")),
    ];
    sentences.into_iter().flatten().reduce(|first, second| format!("{first} {second}"))
}

fn write_notice<'a>(block: &mut String, kind: &str, elements: impl IntoIterator<Item = (&'a str, Option<String>)>) {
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

fn leftovers(task: &Task) -> Option<String> {
    let count = match task.leftover_processes {
        0 => return None,
        1 => "1 process outlived the command and was".to_owned(),
        many => format!("{many} processes outlived the command and were"),
    };
    let programs = task.leftover_programs.join(", ");
    Some(format!("{count} stopped: {programs}. To keep such processes, use --leftovers wait or --leftovers leave."))
}
