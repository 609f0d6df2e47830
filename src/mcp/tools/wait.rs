use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Agent, Effect, MAX_WAIT_SECS, Report, Tool, deadline};
use crate::http::wire::WaitBody;

/// Some hosts give up on a call after a minute. This leaves room to answer within 50 s.
const DEFAULT_SECS: u64 = 45;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// The task's id or name.
    task: String,
    /// Wait until a line of output matches this regular expression. Earlier output counts too.
    pattern: Option<String>,
    /// Search for `pattern` only from this byte on: an earlier reply's next_offset or bytes.
    offset: Option<u64>,
    /// Wait until this local TCP port takes connections.
    #[schemars(range(min = 1))]
    port: Option<u16>,
    /// Answer after this long at the latest. Default: 45. Some hosts give up on a call after 60.
    #[schemars(range(max = MAX_WAIT_SECS))]
    timeout_secs: Option<u64>,
}

impl Tool for Wait {
    const NAME: &str = "bg_wait";
    const TITLE: &str = "Wait for a background task";
    const DESCRIPTION: &str = "\
Blocks until a background task ends, and returns its status, exit code and the end of its output. That result is final, \
and no notice follows. With `pattern` or `port` it returns as soon as the task is ready, or ends. Use this in place of \
sleep and of polling. If the time runs out the task goes on, and you may call again. Neither that nor cancelling the \
call stops the task.";
    const EFFECT: Effect = Effect::ReadOnly;

    fn call(self, agent: &Agent) -> Result<Report> {
        let deadline = deadline("timeout_secs", self.timeout_secs.unwrap_or(DEFAULT_SECS))?;
        let task = agent.find(&self.task)?;
        let until = WaitBody { pattern: self.pattern, offset: self.offset, port: self.port, ..WaitBody::default() };
        let outcome = agent.client.wait_until(&task.id, &until, deadline)?;
        let advice = match (outcome.task.status.is_final(), outcome.ready) {
            (true, Some(false)) => Some("It ended before it was ready. This result is final."),
            (true, _) => None,
            (false, Some(true)) => Some("It is ready, and goes on running."),
            (false, Some(false)) => Some("It is not ready yet, and goes on. Check its output, or call bg_wait again."),
            (false, None) => Some("The wait ran out, and the task goes on. Call bg_wait again to keep waiting."),
        };
        let report = Report::of_outcome(outcome);
        Ok(Report { guidance: advice.map(str::to_owned).or(report.guidance), ..report })
    }
}
