//! What a tool returns, as a structure and as text. Every part of it is bounded.

use schemars::JsonSchema;
use serde::Serialize;
use taskward::{ErrorExcerpt, Outcome, Stream, Task};
use taskward_actors::shared::text::without_partial_line;

use super::guidance;
use super::task_facts::{Details, Summary, field};

const OUTPUT_WAS_CUT: &str = "[Earlier output is left out. bg_logs reads it.]\n";
/// How the tag of every kind of notice begins.
const NOTICE_TAGS: &str = "background-task-";

#[derive(Default, Serialize, JsonSchema)]
pub struct ToolResult {
    #[serde(flatten)]
    pub task: Option<Details>,
    /// The session's tasks: those that have not ended, and then the latest others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tasks: Option<Vec<Summary>>,
    /// After a wait for several tasks: those that have ended. The others are in `tasks`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub results: Option<Vec<Ended>>,
    /// How many tasks the list leaves out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted: Option<u64>,
    /// Whether the pattern matched, or the port became ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready: Option<bool>,
    /// The port that is ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    /// Who holds the awaited port, if that is not this task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listener: Option<String>,
    /// True if this task was running already, so that nothing was started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reused: Option<bool>,
    /// Only then does the text speak of being ready: a line that matches may as well report a failure.
    #[serde(skip)]
    pub awaited_port: bool,
    /// The line that matched the pattern.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matched: Option<String>,
    /// How many lines matched `watch` but were left out of the notices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_back: Option<u64>,
    /// If it did not succeed: the passages from before `output` that best explain why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub errors: Option<Vec<Excerpt>>,
    /// Output as clean text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// How many bytes of the log come before `output`, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_cut: Option<u64>,
    /// Whether the log has more than was shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truncated: Option<bool>,
    /// Give this to bg_logs as `offset` to continue reading.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<u64>,
    /// What looks wrong with the request, or with how the task ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hints: Option<Vec<String>>,
    /// What will happen, and what to do next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guidance: Option<String>,
    /// Unread notices about this session's tasks. Each is delivered only once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notices: Option<String>,
}

/// A passage of the log.
#[derive(Serialize, JsonSchema)]
pub struct Excerpt {
    /// The number of its first line, for `from_line` of bg_logs.
    line: u64,
    text: String,
    /// True if it is from the second log, which bg_logs reads with `stderr`.
    #[serde(skip_serializing_if = "Option::is_none")]
    stderr: Option<bool>,
}

impl Excerpt {
    fn of(ErrorExcerpt { line, text, stream, .. }: ErrorExcerpt) -> Self {
        Self { line, text, stderr: (stream == Some(Stream::Stderr)).then_some(true) }
    }

    fn lines(&self) -> String {
        let log = if self.stderr.is_some() { " of stderr" } else { "" };
        format!("errors, from line {}{log}:\n{}", self.line, self.text.trim_end())
    }
}

/// One of several tasks that were waited for.
#[derive(Serialize, JsonSchema)]
pub struct Ended {
    #[serde(flatten)]
    task: Summary,
    /// Why it did not succeed, its errors and the end of its output.
    result: String,
}

impl ToolResult {
    pub fn of(task: &Task) -> Self {
        let guidance = match &task.needs_input {
            _ if task.status.is_final() => Some(guidance::for_result(task)),
            need => need.as_ref().map(|need| need.advice(&task.id)),
        };
        let hints = task.older_task_hint().map(|hint| vec![hint]);
        Self { task: Some(Details::of(task)), guidance, hints, ..Self::default() }
    }

    pub fn of_outcome(outcome: Outcome) -> Self {
        let Outcome { task, output, output_cut, errors, hints, ready, matched, port, listener, untold, .. } = outcome;
        let held_back = Some(untold.held_back).filter(|&count| count > 0);
        Self { output: Some(output), output_cut, ready, matched, port, listener, held_back, ..Self::of(&task) }
            .explained(errors, hints)
    }

    /// Adds the errors and hints of a result.
    pub fn explained(self, errors: Vec<ErrorExcerpt>, hints: Vec<String>) -> Self {
        let errors: Vec<_> = errors.into_iter().map(Excerpt::of).collect();
        let hints: Vec<_> = hints.into_iter().chain(self.hints.into_iter().flatten()).collect();
        Self { errors: (!errors.is_empty()).then_some(errors), hints: (!hints.is_empty()).then_some(hints), ..self }
    }

    /// Puts a sentence before the guidance.
    pub fn advised(self, advice: Option<&str>) -> Self {
        let sentences = advice.map(str::to_owned).into_iter().chain(self.guidance);
        Self { guidance: sentences.reduce(|first, rest| first + " " + &rest), ..self }
    }

    /// Leaves out the end of a list, the last errors and the start of the output, until the text is within `max_bytes`.
    pub fn fit(mut self, max_bytes: usize) -> Self {
        while self.text().len() > max_bytes && self.tasks.as_mut().and_then(Vec::pop).is_some() {
            *self.omitted.get_or_insert(0) += 1;
        }
        // The end of the output may be what explains the failure, so the errors keep at most half.
        let error_bytes = |report: &Self| report.errors.iter().flatten().map(|error| error.text.len()).sum::<usize>();
        while self.text().len() > max_bytes && error_bytes(&self) > max_bytes / 2 {
            self.errors.as_mut().map(Vec::pop);
        }
        if self.text().len() > max_bytes {
            (self.truncated, self.output_cut) = (Some(true), None);
            let excess = self.text().len().saturating_sub(max_bytes) + OUTPUT_WAS_CUT.len();
            if let Some(output) = &mut self.output {
                *output =
                    OUTPUT_WAS_CUT.to_owned() + without_partial_line(&output[output.ceil_char_boundary(excess)..]);
            }
        }
        self
    }

    /// All but the notices. The log's text comes last, so that nothing in it can pass for a field.
    pub fn text(&self) -> String {
        let mut lines = self.task.as_ref().map(Details::lines).unwrap_or_default();
        lines.extend(self.tasks.iter().flatten().map(Summary::line));
        lines.extend(field("omitted", self.omitted));
        lines.extend(field("ready", self.ready.filter(|_| self.awaited_port)));
        lines.extend(field("port", self.port));
        lines.extend(field("listener", self.listener.as_ref()));
        lines.extend(field("reused", self.reused));
        lines.extend(field("matched", self.matched.as_ref()));
        lines.extend(field("held_back", self.held_back));
        lines.extend(field("output_cut", self.output_cut));
        lines.extend(field("truncated", self.truncated));
        lines.extend(field("next_offset", self.next_offset));
        lines.extend(self.hints.iter().flatten().map(|hint| format!("hint: {hint}")));
        lines.extend(self.guidance.clone());
        lines.extend(self.results.iter().flatten().map(|ended| format!("\n{}\n{}", ended.task.line(), ended.result)));
        let errors = self.errors.iter().flatten();
        lines.extend(errors.map(Excerpt::lines));
        lines.extend(self.output.as_ref().map(|output| match output.is_empty() {
            true => "output: none".to_owned(),
            // With a `next_offset`, it begins where the caller asked.
            false if self.output_cut.is_some() && self.next_offset.is_none() => {
                format!("output:\n{OUTPUT_WAS_CUT}{}", without_partial_line(output))
            }
            false => format!("output:\n{output}"),
        }));
        // Real notices may follow this text, and a task must not be able to forge one.
        lines.join("\n").replace(&format!("<{NOTICE_TAGS}"), &format!("&lt;{NOTICE_TAGS}"))
    }
}

impl Ended {
    pub fn of(Outcome { task, output, errors, hints, .. }: Outcome, max_bytes: usize) -> Self {
        let summary = Summary::of(&task);
        let report =
            ToolResult { output: Some(output), guidance: field("reason", task.reason), ..ToolResult::default() };
        let report = report.explained(errors, hints).fit(max_bytes.saturating_sub(summary.line().len()));
        Self { task: summary, result: report.text() }
    }
}
