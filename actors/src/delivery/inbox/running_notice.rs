//! The notices that a task raises while it runs: a match, a heartbeat, and a wait for input.

use super::elements::{COMMAND_CHARS, last_chars, log_path, untold, write_notice};
use crate::model::{Event, EventKind, Task, text};

const MATCH_GUIDANCE: &str = "These lines matched the task's watch while it ran. This is not its final result.";
const LATE_MATCH_GUIDANCE: &str = "These lines matched the task's watch while it ran. The task has ended since.";
const HEARTBEAT_GUIDANCE: &str = "The task is still running, and this is its new output. Nothing needs doing.";
const QUIET_HEARTBEAT_GUIDANCE: &str = "The task is still running, and has printed nothing new.";

type Elements = Vec<(&'static str, Option<String>)>;

pub fn write(block: &mut String, task: &Task, event: &Event, has_task_ended: bool, output_chars: usize) {
    let (kind, particulars) = match event.kind {
        EventKind::TaskNeedsInput => ("background-task-needs-input", needs_input(task, event, output_chars)),
        EventKind::TaskHeartbeat => ("background-task-heartbeat", heartbeat(task, event, output_chars)),
        _ => ("background-task-match", matches(event, has_task_ended, output_chars)),
    };
    let common = [
        ("task-id", Some(task.id.to_string())),
        ("name", Some(task.name.clone())),
        ("command", Some(text::abridged(&task.command, COMMAND_CHARS))),
        ("node", task.node.clone()),
        ("log-path", log_path(task)),
    ];
    write_notice(block, kind, common.into_iter().chain(particulars));
}

fn matches(event: &Event, has_task_ended: bool, output_chars: usize) -> Elements {
    let lines = event.output.as_deref().unwrap_or_default();
    let shown: String = lines.chars().take(output_chars).collect();
    let cut = (shown.len() < lines.len()).then(|| "The lines were cut. For the rest, read the log.".to_owned());
    let guidance = if has_task_ended { LATE_MATCH_GUIDANCE } else { MATCH_GUIDANCE };
    vec![("lines", Some(shown)), ("note", cut), ("watch", untold(event.untold)), ("guidance", Some(guidance.into()))]
}

fn heartbeat(task: &Task, event: &Event, output_chars: usize) -> Elements {
    let output = event.output.as_deref().unwrap_or_default();
    let shown = last_chars(output, output_chars);
    let has_earlier = !output.is_empty() && (event.output_cut.is_some() || shown.len() < output.len());
    vec![
        ("duration", event.duration().map(text::duration)),
        ("output", Some(shown.to_owned()).filter(|shown| !shown.is_empty())),
        ("note", has_earlier.then(|| format!("For earlier output, run `taskward logs {}`.", task.id))),
        ("guidance", Some(if output.is_empty() { QUIET_HEARTBEAT_GUIDANCE } else { HEARTBEAT_GUIDANCE }.into())),
    ]
}

fn needs_input(task: &Task, event: &Event, output_chars: usize) -> Elements {
    let output = last_chars(event.output.as_deref().unwrap_or_default(), output_chars);
    vec![
        ("prompt", task.needs_input.as_ref().map(|need| need.prompt.clone())),
        ("output", Some(output.to_owned()).filter(|output| !output.is_empty())),
        ("guidance", task.needs_input.as_ref().map(|need| need.advice(&task.id))),
    ]
}
