//! `bg_wait` with `tasks`. It follows the event stream, which takes one connection however many tasks there are.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use taskward::{EventKind, Status, Task, TaskId};
use taskward_actors::shared::LogOffsets;

use super::{Agent, ToolResult};
use crate::client::Deadline;
use crate::mcp::task_facts::Summary;
use crate::mcp::tool_result::Ended;

const MAX_TASKS: usize = 50;
/// Further tasks that have ended get one line each, and keep their notices.
const MAX_RESULTS: usize = 10;
const RESULTS_BYTES: usize = 20_000;

pub fn wait_for_several(agent: &Agent, references: &[String], any: bool, deadline: Deadline) -> Result<ToolResult> {
    ensure!((1..=MAX_TASKS).contains(&references.len()), "tasks: give 1 to {MAX_TASKS} ids or names");
    // Opened first, so that no task can end unseen between looking at the tasks and following the events.
    let mut events = agent.client.events(None, None)?;
    let mut seen = HashSet::new();
    let mut tasks = references.iter().map(|reference| agent.find(reference)).collect::<Result<Vec<Task>>>()?;
    tasks.retain(|task| seen.insert(task.id.clone()));

    let mut has_ended: HashMap<TaskId, bool> =
        tasks.iter().map(|task| (task.id.clone(), task.status.is_final())).collect();
    let is_over = |has_ended: &HashMap<TaskId, bool>| match any {
        true => has_ended.values().any(|&ended| ended),
        false => has_ended.values().all(|&ended| ended),
    };
    let mut prompting = with_unread_prompt(agent, &tasks)?;
    while !is_over(&has_ended) && prompting.is_none() {
        let Some(event) = events.next_before(deadline)? else { break };
        let Some(Task { id, .. }) = event.task.filter(|task| has_ended.contains_key(&task.id)) else { continue };
        match event.kind {
            EventKind::TaskFinished => _ = has_ended.insert(id, true),
            EventKind::TaskNeedsInput => prompting = Some(id),
            _ => {}
        }
    }
    let tasks = tasks.iter().map(|task| agent.client.task(&task.id)).collect::<Result<_, _>>()?;
    report(agent, tasks, is_over(&has_ended), prompting)
}

fn with_unread_prompt(agent: &Agent, tasks: &[Task]) -> Result<Option<TaskId>> {
    let waiting: Vec<&TaskId> = tasks.iter().filter(|task| task.needs_input.is_some()).map(|task| &task.id).collect();
    if waiting.is_empty() {
        return Ok(None);
    }
    let notices = agent.client.peek(&agent.session)?.notices.into_iter();
    let prompts = notices.filter(|notice| notice.kind == EventKind::TaskNeedsInput).filter_map(|notice| notice.task);
    Ok(prompts.map(|task| task.id).find(|id| waiting.contains(&id)))
}

fn report(agent: &Agent, mut tasks: Vec<Task>, is_over: bool, prompting: Option<TaskId>) -> Result<ToolResult> {
    // Failures first, as only so many results are shown in full.
    tasks.sort_by_key(|task| (!task.status.is_final(), task.status == Status::Succeeded));
    let unfinished = tasks.iter().filter(|task| !task.status.is_final()).count();
    let (in_full, others) = tasks.split_at((tasks.len() - unfinished).min(MAX_RESULTS));
    let result = |task| Ok(Ended::of(agent.take_result(task)?, RESULTS_BYTES / in_full.len()));
    let results = in_full.iter().map(result).collect::<Result<_>>()?;

    let prompt = others.iter().find(|task| Some(&task.id) == prompting.as_ref());
    let prompt = prompt.and_then(|task| Some((task, task.needs_input.as_ref()?)));
    let mut guidance = match unfinished {
        0 => "All of them have ended. These results are final.".to_owned(),
        _ if is_over || prompting.is_some() => {
            "Those that have not ended go on. Name only them in the next bg_wait.".to_owned()
        }
        _ => "The wait ran out. Those that have not ended go on; call bg_wait again for them.".to_owned(),
    };
    if let Some((task, need)) = prompt {
        guidance += &format!(" Task {}: {}", task.id, need.advice(&task.id));
        // A failure costs only a notice too many.
        let _ = agent.note_shown(&task.id, LogOffsets::end_of(task), true);
    }
    let others = Some(others.iter().map(Summary::of).collect());
    Ok(ToolResult { results: Some(results), tasks: others, guidance: Some(guidance), ..ToolResult::default() })
}
