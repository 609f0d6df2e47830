//! The notices about a task that is still running.

use super::elements::{COMMAND_CHARS, log_path, untold, write_notice};
use crate::model::{Event, Task, text};

const MATCH_GUIDANCE: &str = "These lines matched the task's watch while it ran. This is not its final result.";

pub fn write(block: &mut String, task: &Task, event: &Event, output_chars: usize) {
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
