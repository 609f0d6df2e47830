//! What a tool says about a task: one line for a list, or its details.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;
use taskward::{Task, Usage};
use taskward_actors::shared::text;

const COMMAND_CHARS: usize = 500;
const PATH_CHARS: usize = 1024;
const MOST_AWAITED: usize = 10;
const MOST_PORTS: usize = 10;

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
    /// The other machine that runs it. Its pid and files are there, so read it with bg_logs.
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<String>,
    /// True while that machine does not answer. The result comes when it is back.
    #[serde(skip_serializing_if = "Option::is_none")]
    unreachable: Option<bool>,
    /// Which attempt it is at, if it may restart.
    #[serde(skip_serializing_if = "Option::is_none")]
    attempt: Option<u64>,
    /// The tasks that must still succeed before it starts: the first 10.
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting_for: Option<Vec<String>>,
    /// What keeps it from running now.
    #[serde(skip_serializing_if = "Option::is_none")]
    blocked_by: Option<String>,
    /// Its prompt, while it seems to wait for input.
    #[serde(skip_serializing_if = "Option::is_none")]
    needs_input: Option<String>,
    /// The exit codes of its last pipeline, if a command in it failed and exit_code does not show that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pipe_status: Option<Vec<i32>>,
    /// The TCP ports on which it listens now: the first 10.
    #[serde(skip_serializing_if = "Option::is_none")]
    ports: Option<Vec<u16>>,
    /// What it uses now, while it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<UsageNow>,
}

#[derive(Serialize, JsonSchema)]
struct UsageNow {
    cpu_secs: f64,
    memory_bytes: u64,
    processes: u32,
    #[serde(skip)]
    text: String,
}

impl UsageNow {
    fn of(usage: Usage) -> Option<Self> {
        let (memory_bytes, processes) = usage.memory_bytes.zip(usage.processes)?;
        Some(Self { cpu_secs: usage.cpu_secs, memory_bytes, processes, text: usage.to_string() })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Details {
    #[serde(flatten)]
    summary: Summary,
    /// Why it ended, in one word.
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
    /// Why it did not succeed.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// How far a bg_fusion run has come, and at its end the tokens and the cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    progress: Option<String>,
    /// How the previous attempt ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_attempt: Option<String>,
    /// When the next attempt begins, while it waits to restart.
    #[serde(skip_serializing_if = "Option::is_none")]
    restart_at: Option<String>,
    command: String,
    /// The command's process id, while it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pid: Option<u32>,
    /// When it will be stopped, while it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    deadline: Option<String>,
    /// How many bytes it has logged.
    bytes: u64,
    /// The file with its raw output.
    log_path: String,
    /// The file with its stderr, if that is kept apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    stderr_log_path: Option<String>,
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
            blocked_by: task.blocked_by.as_ref().filter(|_| task.waiting_for.is_empty()).map(ToString::to_string),
            needs_input: task.needs_input.as_ref().map(|need| need.prompt.clone()),
            pipe_status: task.pipe_status.clone(),
            ports: (!task.ports.is_empty()).then(|| task.ports.iter().take(MOST_PORTS).copied().collect()),
            usage: task.usage.and_then(UsageNow::of),
        }
    }

    pub fn line(&self) -> String {
        let Self { id, name, status, exit_code, signal, duration, node, unreachable, attempt, waiting_for, .. } = self;
        let facts = [
            field("exit_code", *exit_code),
            field("signal", signal.as_ref()),
            field("duration", duration.as_ref()),
            field("node", node.as_ref()),
            field("unreachable", *unreachable),
            field("attempt", *attempt),
            field("waiting_for", waiting_for.as_ref().map(|ids| ids.join(" "))),
            field("blocked_by", self.blocked_by.as_ref()),
            field("needs_input", self.needs_input.as_ref().map(|prompt| format!("{prompt:?}"))),
            field("pipe_status", self.pipe_status.as_ref().map(|codes| format!("{codes:?}"))),
            field("ports", self.ports.as_ref().map(|ports| format!("{ports:?}"))),
            field("usage", self.usage.as_ref().map(|usage| &usage.text)),
        ];
        let facts: String = facts.into_iter().flatten().map(|fact| format!(", {fact}")).collect();
        format!("task {id} ({name}): {status}{facts}")
    }
}

impl Details {
    pub fn of(task: &Task) -> Self {
        let is_live = !task.status.is_final();
        let path = |path: &Path| text::abridged(&path.to_string_lossy(), PATH_CHARS);
        Self {
            summary: Summary::of(task),
            cause: task.cause.map(|cause| cause.to_string()),
            reason: task.reason.clone(),
            progress: task.progress.clone(),
            previous_attempt: (task.previous_attempt.as_ref())
                .map(|attempt| attempt.reason.clone().unwrap_or_else(|| attempt.status.to_string())),
            restart_at: task.restart_at.map(String::from),
            command: text::abridged(task.masked_command.as_ref().unwrap_or(&task.command), COMMAND_CHARS),
            pid: task.pid.filter(|_| is_live),
            deadline: task.deadline.filter(|_| is_live).map(String::from),
            bytes: task.bytes,
            log_path: path(&task.log_path),
            stderr_log_path: task.stderr.as_ref().map(|log| path(&log.log_path)),
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let lines = [
            Some(self.summary.line()),
            field("cause", self.cause.as_ref()),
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

pub fn field(name: &str, value: Option<impl std::fmt::Display>) -> Option<String> {
    value.map(|value| format!("{name}: {value}"))
}
