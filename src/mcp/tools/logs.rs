use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use taskward::{Output, Stream};
use taskward_actors::shared::check_range;

use super::{Agent, Effect, OUTPUT_BYTES, Report, Tool};

const MAX_LINES: u64 = 2000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Logs {
    /// The task's id or name.
    task: String,
    /// Only the last this many lines.
    #[schemars(range(min = 1, max = MAX_LINES))]
    lines: Option<u64>,
    /// Read onward from this byte, in place of the end: 0 for the start, or an earlier reply's next_offset for what is new.
    offset: Option<u64>,
    /// True: the second log of a task that shows a stderr_log_path. Other tasks have stderr in their one log.
    stderr: Option<bool>,
}

impl Tool for Logs {
    const NAME: &str = "bg_logs";
    const TITLE: &str = "Read a background task's output";
    const DESCRIPTION: &str = "\
Returns a background task's output so far as clean text: the last 2,000 lines or 50 KiB, fewer with `lines`, or a page \
from `offset`. It is for inspection, never for waiting: do not call it in a loop; use bg_wait, which can wait for a \
line too. To search a long log, grep the file at log_path. Once you have read a task that has ended, no notice follows.";
    const EFFECT: Effect = Effect::ReadOnly;

    fn call(self, agent: &Agent) -> Result<Report> {
        ensure!(self.lines.is_none() || self.offset.is_none(), "give either `lines` or `offset`, not both");
        self.lines.map(|lines| check_range("lines", lines, 1, MAX_LINES)).transpose()?;
        // Looked at before its output is, so that a final status comes with all of it.
        let task = agent.find(&self.task)?;
        let stream = if self.stderr == Some(true) { Stream::Stderr } else { Stream::Stdout };
        let Output { text, truncated, next_offset, .. } =
            agent.client.output(&task.id, stream, self.offset, self.lines, OUTPUT_BYTES)?;
        if task.status.is_final() {
            agent.take_result(&task)?;
        }
        Ok(Report {
            output: Some(text),
            truncated: Some(truncated),
            next_offset: Some(next_offset),
            ..Report::of(&task)
        })
    }
}
