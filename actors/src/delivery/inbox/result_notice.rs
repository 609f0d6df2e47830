//! The notice of a task's end.

use super::elements::{COMMAND_CHARS, log_path, untold, write_notice};
use crate::model::{Event, Task, text};

const GUIDANCE: &str = "This result is final. No status call is needed.";

pub fn write(block: &mut String, task: &Task, event: &Event, output_chars: usize) {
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

fn leftovers(task: &Task) -> Option<String> {
    let count = match task.leftover_processes {
        0 => return None,
        1 => "1 process outlived the command and was".to_owned(),
        many => format!("{many} processes outlived the command and were"),
    };
    let programs = task.leftover_programs.join(", ");
    Some(format!("{count} stopped: {programs}. To keep such processes, use --leftovers wait or --leftovers leave."))
}
