use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Agent, Effect, Tool, ToolResult};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stop {
    /// The task's id or name.
    task: String,
}

impl Tool for Stop {
    const NAME: &str = "bg_stop";
    const TITLE: &str = "Stop a background task";
    const DESCRIPTION: &str = "\
Stops a background task and every process that it started: SIGTERM, then SIGKILL after a few seconds. Returns once \
they are all gone, with the final result; no notice follows. Use this instead of kill or pkill. A task that has ended \
already is left as it is.";
    const EFFECT: Effect = Effect::Stops;

    fn call(self, agent: &Agent) -> Result<ToolResult> {
        let id = agent.find_unfinished(&self.task)?.id;
        let task = match agent.may_consume(&id) {
            true => agent.client.stop(&id, &agent.session)?,
            false => agent.client.stop_and_keep_notice(&id)?,
        };
        Ok(ToolResult::of_outcome(agent.take_result(&task)?))
    }
}
