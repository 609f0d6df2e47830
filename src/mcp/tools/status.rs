use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use taskward::ListQuery;

use super::{Agent, Effect, Tool, ToolResult};
use crate::mcp::task_facts::Summary;

const MAX_LISTED: usize = 50;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Status {
    /// A task's id or name. Leave it out to list the tasks.
    task: Option<String>,
}

impl Tool for Status {
    const NAME: &str = "bg_status";
    const TITLE: &str = "Show background tasks";
    const DESCRIPTION: &str = "\
Shows the current state of one background task, with its CPU, memory, processes and ports. With no arguments, it lists \
this conversation's running and recent tasks. Do not call it in a loop to wait: use bg_wait. A notice that a task has \
ended holds its final result, so you need not call this after one.";
    const EFFECT: Effect = Effect::ReadOnly;

    fn call(self, agent: &Agent) -> Result<ToolResult> {
        if let Some(reference) = self.task {
            return Ok(ToolResult::of(&agent.status(&reference)?));
        }
        let mut query = ListQuery::default();
        query.session = Some(agent.session.clone());
        let mut list = agent.client.list(&query)?;
        // A reused task belongs to another session, so only the `untold` list includes it.
        query.untold = true;
        query.limit = Some(MAX_LISTED as u32);
        let mut shared = agent.client.list(&query)?.tasks;
        shared.retain(|task| task.session != agent.session);
        list.total += shared.len() as u64;
        list.tasks.extend(shared);
        list.tasks.sort_by_key(|task| task.status.is_final());
        let tasks: Vec<_> = list.tasks.iter().take(MAX_LISTED).map(Summary::of).collect();
        Ok(ToolResult {
            omitted: Some(list.total.saturating_sub(tasks.len() as u64)).filter(|&count| count > 0),
            guidance: tasks.is_empty().then(|| "This conversation has no tasks. bg_run starts one.".to_owned()),
            tasks: Some(tasks),
            ..ToolResult::default()
        })
    }
}
