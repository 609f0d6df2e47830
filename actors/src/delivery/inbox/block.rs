//! Notices as one block of text for a model.

use std::collections::BTreeMap;
use std::fmt::Write;

use quick_xml::escape::partial_escape;

use super::Notices;
use crate::model::{Event, MAX_NOTICE_CHARS, Status, Task, text};
use crate::store::Waiting;

const COMMAND_CHARS: usize = 500;
const GUIDANCE: &str = "This result is final. No status call is needed.";

/// Shortens every notice's output, down to none, before it folds the oldest notice into the count.
pub fn render(Waiting { mut shown, folded }: Waiting, max_chars: Option<u64>) -> Notices {
    let mut folded: BTreeMap<Status, u64> = folded.into_iter().collect();
    let max_chars = max_chars.map_or(usize::MAX, |chars| chars as usize);
    let fits = |text: &String| text.len() <= max_chars || text.chars().count() <= max_chars;

    let mut text = block(&shown, &folded, usize::MAX);
    if !fits(&text) {
        while !shown.is_empty() && !fits(&block(&shown, &folded, 0)) {
            shown.remove(0).task.inspect(|task| *folded.entry(task.status).or_default() += 1);
        }
        // The most characters of output that each notice can keep.
        let (mut fitting, mut too_many) = (0, MAX_NOTICE_CHARS as usize + 1);
        while too_many - fitting > 1 {
            let middle = fitting.midpoint(too_many);
            if fits(&block(&shown, &folded, middle)) { fitting = middle } else { too_many = middle }
        }
        text = block(&shown, &folded, fitting).chars().take(max_chars).collect();
    }
    Notices { notices: shown, folded: folded.values().sum(), text, claim: None }
}

fn block(shown: &[Event], folded: &BTreeMap<Status, u64>, output_chars: usize) -> String {
    let mut block = String::new();
    if !folded.is_empty() {
        let counts: Vec<String> = folded.iter().map(|(status, count)| format!("{count} {status}")).collect();
        let total: u64 = folded.values().sum();
        let tasks = if total == 1 { "task" } else { "tasks" };
        let _ = writeln!(
            block,
            "[{total} earlier background {tasks} ended: {}. List the tasks to read the results.]",
            counts.join(", ")
        );
    }
    for event in shown {
        event.task.as_ref().inspect(|task| notice(&mut block, task, event, output_chars));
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
    let elements = [
        ("task-id", Some(task.id.to_string())),
        ("name", Some(task.name.clone())),
        ("command", Some(text::abridged(&task.command, COMMAND_CHARS))),
        ("status", Some(task.status.to_string())),
        ("exit-code", task.exit_code.map(|code| code.to_string())),
        ("signal", task.signal.map(|signal| signal.to_string())),
        ("reason", task.reason.clone()),
        ("duration", task.duration().map(text::duration)),
        ("leftovers", leftovers(task)),
        ("log-path", Some(text::one_line(&task.log_path.to_string_lossy(), usize::MAX))),
        ("output", Some(whole[start..].to_owned())),
        ("note", cut.map(|cut| format!("{cut}. For the rest, read the log, or run `taskward logs {}`.", task.id))),
        ("guidance", Some(GUIDANCE.to_owned())),
    ];
    block.push_str("<background-task-notification>\n");
    for (tag, content) in elements {
        if let Some(content) = content {
            // The two characters that cleaning lets through and XML has no place for.
            let content = content.replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}");
            let _ = writeln!(block, "<{tag}>{}</{tag}>", partial_escape(&content));
        }
    }
    block.push_str("</background-task-notification>\n");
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
