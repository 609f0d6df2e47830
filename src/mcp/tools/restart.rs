use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::wait::port_advice;
use super::{Agent, Effect, Tool, ToolResult, report_start};
use crate::client::Deadline;
use crate::http::wire::WaitBody;
use crate::port::Port;

/// Some hosts give up on a call after a minute, and the stop takes some of that.
const PORT_WAIT: Duration = Duration::from_secs(30);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Restart {
    /// The task's id or name.
    task: String,
}

impl Tool for Restart {
    const NAME: &str = "bg_restart";
    const TITLE: &str = "Restart a background task";
    const DESCRIPTION: &str = "\
Stops a background task, waits until all its processes are gone, and starts it again with the same command, folder and \
settings. Returns the new task, which has the same name and a new id. If the old one listened on a port, the call also \
waits until the new one does, and returns its port. Use this for a server that must reload, and never start a second one.";
    const EFFECT: Effect = Effect::Any;

    fn call(self, agent: &Agent) -> Result<ToolResult> {
        let old = agent.status(&agent.find_unfinished(&self.task)?.id)?;
        let mut started = agent.client.restart(&old)?;
        if old.ports.is_empty() {
            return report_start(agent, started, None);
        }
        let consume = Some(agent.may_consume(&started.task.id));
        let until = WaitBody { port: Some(Port::Any), consume, until_input: true, ..WaitBody::default() };
        let mut outcome = agent.client.wait_until(&started.task.id, &until, Deadline::after(Some(PORT_WAIT)))?;
        outcome.hints.append(&mut started.hints);
        agent.note_all_shown(&outcome.task);
        let advice = port_advice(&outcome);
        Ok(ToolResult { awaited_port: true, ..ToolResult::of_outcome(outcome) }.advised(advice))
    }
}
