//! What a tool returns, as a structure and as text. Every part of it is bounded.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;
use taskward::{Outcome, Task};
use taskward_actors::shared::text;

use super::guidance;

const COMMAND_CHARS: usize = 500;
const PATH_CHARS: usize = 4096;
const MOST_AWAITED: usize = 10;
/// How the tag of every kind of notice begins.
const NOTICE_TAGS: &str = "background-task-";

#[derive(Default, Serialize, JsonSchema)]
pub struct Report {
    #[serde(flatten)]
    pub task: Option<Details>,
    /// The session's tasks: those that have not ended, and then the latest others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tasks: Option<Vec<Summary>>,
    /// How many tasks the list leaves out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted: Option<u64>,
    /// Whether the awaited pattern or port came.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready: Option<bool>,
    /// The line that matched the pattern.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matched: Option<String>,
    /// How many lines matched the task's watch and were in no notice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_back: Option<u64>,
    /// Output as clean text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// The bytes of log before `output`, if it does not begin at the start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_cut: Option<u64>,
    /// Whether the log has more than was shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truncated: Option<bool>,
    /// The `offset` for bg_logs to read on from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<u64>,
    /// What looks wrong with the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hints: Option<Vec<String>>,
    /// What will happen, and what to do next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guidance: Option<String>,
    /// Notices of this session's tasks that were pending. Each is given once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notices: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    id: String,
    name: String,
    /// `queued` and `running` will change. Any other status is final.
    status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<i32>,
    /// The signal that ended the command.
    #[serde(skip_serializing_if = "Option::is_none")]
    signal: Option<String>,
    /// How long it ran, or has run so far.
    #[serde(skip_serializing_if = "Option::is_none")]
    duration: Option<String>,
    /// The other machine that has it. Its pid and files are there, so read it with bg_logs.
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<String>,
    /// True while that machine is silent. The result comes when it is back.
    #[serde(skip_serializing_if = "Option::is_none")]
    unreachable: Option<bool>,
    /// Which attempt it is at, if it may restart.
    #[serde(skip_serializing_if = "Option::is_none")]
    attempt: Option<u64>,
    /// The tasks that must still succeed before it starts: the first 10.
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting_for: Option<Vec<String>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Details {
    #[serde(flatten)]
    summary: Summary,
    /// Why it did not succeed.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// How far a bg_fusion run has come, and at its end the tokens and the cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    progress: Option<String>,
    /// How the attempt before the latest backoff ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_attempt: Option<String>,
    /// When the next attempt begins, during a backoff.
    #[serde(skip_serializing_if = "Option::is_none")]
    restart_at: Option<String>,
    command: String,
    /// The command's process id, while it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pid: Option<u32>,
    /// When it will be stopped, while it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    deadline: Option<String>,
    /// How much it has logged.
    bytes: u64,
    /// The file with its raw output.
    log_path: String,
    /// The file with its stderr, if that is kept apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    stderr_log_path: Option<String>,
}

impl Report {
    pub fn of(task: &Task) -> Self {
        let is_live = !task.status.is_final();
        let path = |path: &Path| text::abridged(&path.to_string_lossy(), PATH_CHARS);
        let details = Details {
            summary: Summary::of(task),
            reason: task.reason.clone(),
            progress: task.progress.clone(),
            previous_attempt: (task.previous_attempt.as_ref())
                .map(|attempt| attempt.reason.clone().unwrap_or_else(|| attempt.status.to_string())),
            restart_at: task.restart_at.map(String::from),
            command: text::abridged(&task.command, COMMAND_CHARS),
            pid: task.pid.filter(|_| is_live),
            deadline: task.deadline.filter(|_| is_live).map(String::from),
            bytes: task.bytes,
            log_path: path(&task.log_path),
            stderr_log_path: task.stderr.as_ref().map(|log| path(&log.log_path)),
        };
        Self { task: Some(details), guidance: (!is_live).then(|| guidance::for_result(task)), ..Self::default() }
    }

    pub fn of_outcome(outcome: Outcome) -> Self {
        let Outcome { task, output, output_cut, ready, matched, untold, .. } = outcome;
        let held_back = Some(untold.held_back).filter(|&count| count > 0);
        Self { output: Some(output), output_cut, ready, matched, held_back, ..Self::of(&task) }
    }

    /// All but the notices. The output comes last, so that nothing in it can pass for a field.
    pub fn text(&self) -> String {
        let mut lines = self.task.as_ref().map(Details::lines).unwrap_or_default();
        lines.extend(self.tasks.iter().flatten().map(Summary::line));
        lines.extend(field("omitted", self.omitted));
        lines.extend(field("ready", self.ready));
        lines.extend(field("matched", self.matched.as_ref()));
        lines.extend(field("held_back", self.held_back));
        lines.extend(field("output_cut", self.output_cut));
        lines.extend(field("truncated", self.truncated));
        lines.extend(field("next_offset", self.next_offset));
        lines.extend(self.hints.iter().flatten().map(|hint| format!("hint: {hint}")));
        lines.extend(self.guidance.clone());
        lines.extend(self.output.as_ref().map(|output| match output.is_empty() {
            true => "output: none".to_owned(),
            false => format!("output:\n{output}"),
        }));
        // Real notices may follow this text, and a task must not be able to forge one.
        lines.join("\n").replace(&format!("<{NOTICE_TAGS}"), &format!("&lt;{NOTICE_TAGS}"))
    }
}

impl Summary {
    pub fn of(task: &Task) -> Self {
        Self {
            id: task.id.to_string(),
            name: task.name.clone(),
            status: task.status.to_string(),
            exit_code: task.exit_code,
            signal: task.signal.map(|signal| signal.to_string()),
            duration: task.duration().map(text::duration),
            node: task.node.clone(),
            unreachable: task.unreachable.then_some(true),
            attempt: task.restart.map(|_| task.attempt),
            waiting_for: (!task.waiting_for.is_empty())
                .then(|| task.waiting_for.iter().take(MOST_AWAITED).map(ToString::to_string).collect()),
        }
    }

    fn line(&self) -> String {
        let Self { id, name, status, exit_code, signal, duration, node, unreachable, attempt, waiting_for } = self;
        let facts = [
            field("exit_code", *exit_code),
            field("signal", signal.as_ref()),
            field("duration", duration.as_ref()),
            field("node", node.as_ref()),
            field("unreachable", *unreachable),
            field("attempt", *attempt),
            field("waiting_for", waiting_for.as_ref().map(|ids| ids.join(" "))),
        ];
        let facts: String = facts.into_iter().flatten().map(|fact| format!(", {fact}")).collect();
        format!("task {id} ({name}): {status}{facts}")
    }
}

impl Details {
    fn lines(&self) -> Vec<String> {
        let lines = [
            Some(self.summary.line()),
            field("reason", self.reason.as_ref()),
            field("progress", self.progress.as_ref()),
            field("previous_attempt", self.previous_attempt.as_ref()),
            field("restart_at", self.restart_at.as_ref()),
            field("command", Some(&self.command)),
            field("pid", self.pid),
            field("deadline", self.deadline.as_ref()),
            field("bytes", Some(self.bytes)),
            field("log_path", Some(&self.log_path).filter(|path| !path.is_empty())),
            field("stderr_log_path", self.stderr_log_path.as_ref()),
        ];
        lines.into_iter().flatten().collect()
    }
}

fn field(name: &str, value: Option<impl std::fmt::Display>) -> Option<String> {
    value.map(|value| format!("{name}: {value}"))
}
