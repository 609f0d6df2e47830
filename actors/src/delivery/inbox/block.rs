//! Notices as one block of text for a model.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::{Notices, result_notice, running_notice};
use crate::model::{Event, EventKind, MAX_NOTICE_CHARS, Status};
use crate::store::Waiting;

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
        let write = if event.kind == EventKind::TaskMatched { running_notice::write } else { result_notice::write };
        event.task.as_ref().inspect(|task| write(&mut block, task, event, output_chars));
    }
    block
}
