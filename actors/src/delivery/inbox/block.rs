//! Notices as one block of text for a model.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::fold::fold;
use super::{Claim, Notices, result_notice, running_notice};
use crate::model::{Event, EventKind, MAX_NOTICE_CHARS, Status};
use crate::store::{Series, Waiting};

struct Notice {
    event: Event,
    has_task_ended: bool,
}

/// Shortens every notice's output, down to none, before it leaves the oldest notice out. Results are the last to go.
pub fn render(Waiting { results, series, folded }: Waiting, claim: &Claim) -> Notices {
    // A reader takes the end of a task that it has reused as it takes that of its own.
    let as_result = |event| Notice { event: Event { kind: EventKind::TaskFinished, ..event }, has_task_ended: true };
    let results = results.into_iter().map(as_result);
    let fold_series =
        |Series { newest, earlier, has_task_ended }| Notice { event: fold(newest, earlier), has_task_ended };
    let mut shown: Vec<Notice> = results.chain(series.into_iter().map(fold_series)).collect();
    shown.sort_by_key(|notice| notice.event.seq);
    let mut folded: BTreeMap<Status, u64> = folded.into_iter().collect();
    let [max_chars, max_bytes] = [claim.max_chars, claim.max_bytes].map(|most| most.map_or(usize::MAX, |n| n as usize));
    let fits =
        |text: &String| text.len() <= max_bytes && (text.len() <= max_chars || text.chars().count() <= max_chars);

    let mut text = block(&shown, &folded, usize::MAX);
    if !fits(&text) {
        while !shown.is_empty() && !fits(&block(&shown, &folded, 0)) {
            let is_minor =
                |notice: &Notice| matches!(notice.event.kind, EventKind::TaskMatched | EventKind::TaskHeartbeat);
            let left_out = shown.remove(shown.iter().position(is_minor).unwrap_or(0));
            left_out.event.task.inspect(|task| *folded.entry(task.status).or_default() += 1);
        }
        // The most characters of output that each notice can keep.
        let (mut fitting, mut too_many) = (0, MAX_NOTICE_CHARS as usize + 1);
        while too_many - fitting > 1 {
            let middle = fitting.midpoint(too_many);
            if fits(&block(&shown, &folded, middle)) { fitting = middle } else { too_many = middle }
        }
        text = block(&shown, &folded, fitting).chars().take(max_chars).collect();
        text.truncate(text.floor_char_boundary(max_bytes));
    }
    let notices = shown.into_iter().map(|notice| notice.event).collect();
    Notices { notices, folded: folded.values().sum(), text, ..Notices::default() }
}

fn block(shown: &[Notice], folded: &BTreeMap<Status, u64>, output_chars: usize) -> String {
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
        let _ = writeln!(block, "[{count} {notices} of matches, heartbeats or prompts left out. List the tasks.]");
    }
    for Notice { event, has_task_ended } in shown {
        match &event.task {
            Some(task) if event.kind == EventKind::TaskFinished => {
                result_notice::write(&mut block, task, event, output_chars)
            }
            Some(task) => running_notice::write(&mut block, task, event, *has_task_ended, output_chars),
            None => {}
        }
    }
    block
}
