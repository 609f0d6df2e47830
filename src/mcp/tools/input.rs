use std::time::Duration;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use taskward::{Outcome, Output, Stream};
use taskward_actors::shared::LogOffsets;

use super::{Agent, Effect, MAX_WAIT_SECS, OUTPUT_BYTES, Tool, ToolResult, deadline};
use crate::client::{self, Client, Deadline};
use crate::http::wire::WaitBody;

const DEFAULT_SECS: u64 = 5;
/// With no pattern to go by, a pause this long counts as the end of the reply.
const QUIET: Duration = Duration::from_millis(500);
const SENT: &str = "the input was sent, so do not repeat it, but its reply could not be read";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// The task's id or name.
    task: String,
    /// What to type.
    text: Option<String>,
    /// False: add no newline to `text`, for a key such as Ctrl-C (U+0003). Default: true.
    enter: Option<bool>,
    /// True: end the input afterwards, as Ctrl-D does.
    close: Option<bool>,
    /// Return when a line of output matches this regular expression, such as the next prompt. Default: return when the output pauses.
    pattern: Option<String>,
    /// How many seconds to wait for the program's reply. Default: 5. Keep it under 50.
    #[schemars(range(max = MAX_WAIT_SECS))]
    wait_secs: Option<u64>,
}

impl Tool for Input {
    const NAME: &str = "bg_input";
    const TITLE: &str = "Type into a background task";
    const DESCRIPTION: &str = "\
Sends a line to a background task that was started with `pty` or `keep_stdin_open`, and returns the output that \
followed, so one call is one exchange with a REPL, a debugger or a prompt. Give `pattern` where you know the next \
prompt: the call then returns exactly when the reply is complete. A terminal echoes what you type.";
    const EFFECT: Effect = Effect::Any;

    fn call(self, agent: &Agent) -> Result<ToolResult> {
        let close = self.close == Some(true);
        ensure!(self.text.is_some() || close, "give `text` to send, or `close: true`; bg_logs only reads");
        let deadline = deadline("wait_secs", self.wait_secs.unwrap_or(DEFAULT_SECS))?;
        let found = agent.find_unfinished(&self.task)?;
        let (client, id) = (&agent.client, &found.id);
        let mut until = WaitBody { pattern: self.pattern, consume: Some(false), ..WaitBody::default() };
        if until.pattern.is_some() {
            // A wrong pattern must be refused before anything is typed.
            client.wait_until(id, &WaitBody { offset: Some(found.bytes), ..until.clone() }, Deadline::now())?;
        }
        let needs_newline = |text: &str| self.enter != Some(false) && !text.ends_with('\n');
        let text = self.text.map(|text| if needs_newline(&text) { text + "\n" } else { text });
        let before = client.input(id, text.unwrap_or_default().as_bytes(), close)?;

        (until.offset, until.consume) = (Some(before.bytes), Some(agent.follows(&before)));
        (until.stderr_offset, until.until_input) = (before.stderr.map(|log| log.bytes), true);
        let Outcome { task, ready, errors, hints, .. } = await_reply(client, id, until, deadline).context(SENT)?;
        let Output { text, truncated, next_offset, .. } =
            client.output(id, Stream::Stdout, Some(before.bytes), None, OUTPUT_BYTES).context(SENT)?;
        if !task.status.is_final() {
            let through = LogOffsets { offset: next_offset, ..LogOffsets::end_of(&task) };
            // With no answer at all, a new wait for input would be news. A failure costs only a notice too many.
            let _ = agent.note_shown(id, through, next_offset > before.bytes);
        }
        let report = ToolResult::of(&task).explained(errors, hints);
        let late = "No line has matched yet. Do not send the input again: call bg_wait with `pattern` and with \
                    next_offset as `offset`.";
        let guidance = report.guidance.or_else(|| (ready == Some(false)).then(|| late.to_owned()));
        Ok(ToolResult {
            output: Some(text),
            truncated: Some(truncated),
            next_offset: Some(next_offset),
            ready,
            guidance,
            ..report
        })
    }
}

/// Returns at the pattern, or without one when output has come and paused. The task's end and the deadline end it too.
fn await_reply(client: &Client, id: &str, until: WaitBody, deadline: Deadline) -> client::Result<Outcome> {
    if until.pattern.is_some() {
        return client.wait_until(id, &until, deadline);
    }
    let end = WaitBody { consume: until.consume, until_input: true, ..WaitBody::default() };
    let mut seen = client.wait_until(id, &WaitBody { pattern: Some(".".to_owned()), ..until }, deadline)?;
    while !seen.task.status.is_final() && !deadline.has_passed() {
        let bytes = seen.task.bytes;
        seen = client.wait_until(id, &end, Deadline::after(Some(QUIET)))?;
        if seen.task.bytes == bytes {
            break;
        }
    }
    seen.ready = None;
    Ok(seen)
}
