use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use taskward::{Outcome, Output, Stream};
use taskward_actors::shared::{LogOffsets, check_range};

use super::wait_for_several::wait_for_several;
use super::{Agent, Effect, MAX_WAIT_SECS, OUTPUT_BYTES, Tool, ToolResult, deadline};
use crate::client::Deadline;
use crate::http::wire::WaitBody;
use crate::port::Port;

/// Some hosts give up on a call after a minute. This leaves room to answer within 50 s.
const DEFAULT_SECS: u64 = 45;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// The task's id or name. Give this or `tasks`.
    task: Option<String>,
    /// Up to 50 ids or names, to wait until all of those tasks have ended.
    tasks: Option<Vec<String>>,
    /// With `tasks`: return as soon as one has ended.
    any: Option<bool>,
    /// Wait until a line of output matches this regular expression. Earlier output counts too, unless you set `new_only`.
    pattern: Option<String>,
    /// True: search and show only output that you have not seen yet, for example to wait for a test watcher's next "PASS".
    new_only: Option<bool>,
    /// Search and show output only from this byte on. Give `next_offset` or `bytes` from an earlier reply. Not with `new_only`.
    offset: Option<u64>,
    /// Wait until it accepts connections on a local TCP port: "any" for the first that it opens, or a number such as "5173".
    #[schemars(with = "Option<String>")]
    port: Option<Port>,
    /// Wait until a GET of this path, such as "/", on its port gives 2xx or 3xx.
    http: Option<String>,
    /// Stop waiting after this many seconds. Default: 45. Some hosts give up on a call after 60.
    #[schemars(range(max = MAX_WAIT_SECS))]
    timeout_secs: Option<u64>,
}

impl Tool for Wait {
    const NAME: &str = "bg_wait";
    const TITLE: &str = "Wait for background tasks";
    const DESCRIPTION: &str = "\
Blocks until a background task ends, and returns its status, exit code, errors and the end of its output. No notice \
follows that result. It returns early when a line matches `pattern`, when `port` is ready, or when the task waits for \
input. With `tasks` it waits for several. Use this instead of sleeping or polling. If the wait times out or you cancel \
the call, the task keeps running, and you may call again.";
    const EFFECT: Effect = Effect::ReadOnly;

    fn call(self, agent: &Agent) -> Result<ToolResult> {
        let deadline = deadline("timeout_secs", self.timeout_secs.unwrap_or(DEFAULT_SECS))?;
        let is_new_only = self.new_only == Some(true);
        ensure!(!is_new_only || self.offset.is_none(), "give either `new_only` or `offset`, not both");
        let concerns_one_task = self.pattern.is_some() || self.awaits_port() || self.offset.is_some() || is_new_only;
        match (&self.task, self.tasks.as_deref()) {
            (Some(task), None) | (None, Some([task])) if concerns_one_task || self.tasks.is_none() => {
                self.wait_for_one(agent, task, deadline)
            }
            (None, Some(_)) if concerns_one_task => {
                bail!(
                    "`pattern`, `port`, `http`, `offset` and `new_only` are for one task; give `task` in place of `tasks`"
                )
            }
            (None, Some(tasks)) => wait_for_several(agent, tasks, self.any == Some(true), deadline),
            _ => bail!("give either `task`, with an id or a name, or `tasks`, with several"),
        }
    }
}

impl Wait {
    fn awaits_port(&self) -> bool {
        self.port.is_some() || self.http.is_some()
    }

    fn wait_for_one(&self, agent: &Agent, reference: &str, deadline: Deadline) -> Result<ToolResult> {
        let task = agent.find(reference)?;
        let start = match self.new_only {
            Some(true) => Some(agent.note_shown(&task.id, LogOffsets::default(), false)?),
            _ => self.offset.map(|offset| LogOffsets { offset, stderr_offset: 0 }),
        };
        self.offset.map(|offset| check_range("offset", offset, 0, task.bytes)).transpose()?;
        let search_start = start.filter(|_| self.pattern.is_some());
        let until = WaitBody {
            pattern: self.pattern.clone(),
            offset: search_start.map(|start| start.offset),
            stderr_offset: search_start.map(|start| start.stderr_offset),
            port: self.port,
            http: self.http.clone(),
            until_input: true,
            consume: Some(agent.may_consume(&task.id)),
            ..WaitBody::default()
        };
        let mut outcome = agent.client.wait_until(&task.id, &until, deadline)?;
        outcome.task.older_task = task.older_task;
        agent.note_all_shown(&outcome.task);
        let shown_bytes = outcome.task.bytes;

        let advice = if self.awaits_port() { port_advice(&outcome) } else { advice(&outcome) };
        let report = ToolResult { awaited_port: self.awaits_port(), ..ToolResult::of_outcome(outcome) }.advised(advice);
        let Some(start) = start else { return Ok(report) };
        let Output { text, truncated, next_offset, .. } =
            agent.client.output(&task.id, Stream::Stdout, Some(start.offset), None, OUTPUT_BYTES)?;
        // Of more new output than fits, the end says most.
        if truncated && self.offset.is_none() {
            return Ok(report);
        }
        // The log may have grown since the wait returned.
        if next_offset > shown_bytes {
            let _ = agent.note_shown(&task.id, LogOffsets { offset: next_offset, stderr_offset: 0 }, false);
        }
        Ok(ToolResult {
            output: Some(text),
            output_cut: Some(start.offset).filter(|&bytes| bytes > 0),
            truncated: Some(truncated),
            next_offset: Some(next_offset),
            ..report
        })
    }
}

fn advice(Outcome { task, ready, .. }: &Outcome) -> Option<&'static str> {
    Some(match (task.status.is_final(), *ready) {
        (true, Some(false)) => "It ended, and no line matched.",
        (true, _) => return None,
        (false, Some(true)) => "A line matched, and the task goes on running.",
        (false, _) if task.needs_input.is_some() => return None,
        (false, Some(false)) => "No line has matched yet, and it goes on. Check its output, or call bg_wait again.",
        (false, None) => "The wait ran out, and the task goes on. Call bg_wait again to keep waiting.",
    })
}

pub fn port_advice(Outcome { task, ready, .. }: &Outcome) -> Option<&'static str> {
    Some(match (task.status.is_final(), *ready == Some(true)) {
        (true, false) => "It ended before it was ready.",
        (true, true) => return None,
        (false, true) => "It is ready, and goes on running.",
        (false, false) if task.needs_input.is_some() => return None,
        (false, false) => "It is not ready yet, and goes on. Check its output, or call bg_wait again.",
    })
}
