use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Deserialize;
use taskward::{Output, Stream};
use taskward_actors::shared::{LogOffsets, check_range};

use super::{Agent, Effect, Tool, ToolResult};
use crate::client::ViewQuery;

const MAX_LINES: u64 = 2000;
const MAX_CONTEXT: u64 = 100;
const DEFAULT_BYTES: u64 = 8000;
/// For a call that says how much it wants. With notices beside it, this stays within what hosts accept.
const MAX_BYTES: u64 = 20_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Logs {
    /// The task's id or name.
    task: String,
    /// True: only the passages that best explain a failure, from anywhere in the log.
    errors: Option<bool>,
    /// Search the whole log for lines that match this regular expression. `(?i)` ignores case.
    pattern: Option<String>,
    /// How many lines to show around each match of `pattern`.
    #[schemars(range(max = MAX_CONTEXT))]
    context: Option<u64>,
    /// Read or search from this line, counted from 1. Errors and matches come with such line numbers.
    #[schemars(range(min = 1))]
    from_line: Option<u64>,
    /// How many lines to return, starting at `from_line` if you give it, or else from the end of the log.
    #[schemars(range(min = 1, max = MAX_LINES))]
    lines: Option<u64>,
    /// Read from this byte on. Give 0 for the start of the log, or `next_offset` from an earlier reply for new output.
    offset: Option<u64>,
    /// True: the beginning and the end of the log.
    ends: Option<bool>,
    /// True: what the terminal of a `pty` task shows now, for a menu, an editor or another full-screen program.
    screen: Option<bool>,
    /// True: read the separate stderr log. Only a task with a `stderr_log_path` has one; for the others, stderr is in the main log.
    stderr: Option<bool>,
}

impl Tool for Logs {
    const NAME: &str = "bg_logs";
    const TITLE: &str = "Read a background task's output";
    const DESCRIPTION: &str = "\
Returns a background task's output so far as clean text: the last 8,000 characters, or up to 20,000 with `lines`. In a \
long log, use `errors` or `pattern`, and then `from_line` to read around a line. Do not call it in a loop to wait: \
use bg_wait, which can also wait for a line. Secrets are shown as [redacted] or ***. If you read the log of a task that \
has ended, you get no notice for that task.";
    const EFFECT: Effect = Effect::ReadOnly;

    fn call(self, agent: &Agent) -> Result<ToolResult> {
        let query = self.query()?;
        // Looked at before its output is, so that a final status comes with all of it.
        let task = agent.find(&self.task)?;
        let mut output = agent.client.view_for_model(&task.id, query)?;
        // Some views count bytes of the log, and each that is not UTF-8 takes three in the text.
        if output.text.len() as u64 > MAX_BYTES && (self.offset.is_some() || query.view == Some("ends")) {
            output = agent.client.view_for_model(&task.id, ViewQuery { max_bytes: Some(MAX_BYTES / 3), ..query })?;
        }
        if task.status.is_final() {
            agent.take_result(&task)?;
        }
        let Output { text, truncated, next_offset, .. } = output;
        let is_selection = query.pattern.is_some() || query.from_line.is_some() || query.view == Some("errors");
        if !task.status.is_final() && !is_selection {
            let through = match query.stream {
                Stream::Stdout => LogOffsets { offset: next_offset, stderr_offset: 0 },
                Stream::Stderr => LogOffsets { offset: 0, stderr_offset: next_offset },
            };
            // A failure costs only some output that counts as new once more.
            let _ = agent.note_shown(&task.id, through, false);
        }
        let nothing_found = match self {
            _ if !text.is_empty() => None,
            Self { pattern: Some(_), .. } => Some("No line matches."),
            Self { errors: Some(true), .. } => Some("Nothing in the log looks like an error. Read its end."),
            Self { from_line: Some(_), .. } => Some("The log has fewer lines than that."),
            _ => None,
        };
        let report = ToolResult::of(&task);
        Ok(ToolResult {
            output: Some(text),
            truncated: Some(truncated),
            next_offset: Some(next_offset),
            guidance: nothing_found.map(str::to_owned).or(report.guidance),
            ..report
        })
    }
}

impl Logs {
    fn query(&self) -> Result<ViewQuery<'_>> {
        let Self { offset, from_line, lines, context, .. } = *self;
        let switches = [("errors", self.errors), ("ends", self.ends), ("screen", self.screen)];
        let views: Vec<&str> = switches.into_iter().filter(|(_, on)| *on == Some(true)).map(|(name, _)| name).collect();
        let others = [
            ("pattern", self.pattern.is_some()),
            ("lines", lines.is_some()),
            ("from_line", from_line.is_some() && lines.is_none() && self.pattern.is_none()),
            ("offset", offset.is_some()),
        ];
        let mut chosen =
            views.iter().copied().chain(others.into_iter().filter(|(_, given)| *given).map(|(name, _)| name));
        if let Some((first, second)) = chosen.next().zip(chosen.next()) {
            bail!("give either `{first}` or `{second}`, not both");
        }
        lines.map(|lines| check_range("lines", lines, 1, MAX_LINES)).transpose()?;
        let view = views.first().copied();
        Ok(ViewQuery {
            stream: if self.stderr == Some(true) { Stream::Stderr } else { Stream::Stdout },
            view,
            offset,
            from_line,
            lines,
            pattern: self.pattern.as_deref(),
            context,
            max_bytes: Some(if lines.is_some() || view == Some("screen") { MAX_BYTES } else { DEFAULT_BYTES }),
            redact: None,
        })
    }
}
