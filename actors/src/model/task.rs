use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize, Serializer};

use super::{
    Attempt, BlockedBy, CauseKind, Containment, Error, Extent, NeedsInput, Overflow, Restart, Result, Signal, Size,
    Status, StderrLog, Stream, TaskId, Timestamp,
};

/// A task as it was at the moment of a call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Task {
    /// Its id.
    pub id: TaskId,
    /// The session that owns it.
    pub session: String,
    /// The sessions that have been given it by `reuse`. Each is told when it ends.
    #[serde(default)]
    pub reused_by: Vec<String>,
    /// If it was looked up by its name: the newest older task of that name that has not ended.
    #[serde(default)]
    pub older_task: Option<TaskId>,
    /// The name it was given, or the start of its command.
    pub name: String,
    /// What it is for.
    pub description: Option<String>,
    /// Its shell line, or its arguments quoted as one.
    pub command: String,
    /// `command` with its secrets masked, if it has any. Events and MCP results show this in its place.
    #[serde(default)]
    pub masked_command: Option<String>,
    /// The folder it runs in.
    #[serde(serialize_with = "lossy")]
    pub cwd: PathBuf,
    /// Where it is in its life.
    pub status: Status,
    /// True while a running task is on its way out.
    pub stopping: bool,
    /// The tasks that must succeed before it starts.
    #[serde(default)]
    pub after: Vec<TaskId>,
    /// Those of them that it still waits for.
    #[serde(default)]
    pub waiting_for: Vec<TaskId>,
    /// The locks that it holds while it runs.
    #[serde(default)]
    pub locks: Vec<String>,
    /// What keeps it from running now, if it is queued or between two attempts.
    #[serde(default)]
    pub blocked_by: Option<BlockedBy>,
    /// Set while it seems to wait for input.
    #[serde(default)]
    pub needs_input: Option<NeedsInput>,
    /// When its command is run again.
    #[serde(default)]
    pub restart: Option<Restart>,
    /// How many attempts have begun: 0 while it is queued, and more than 1 only with `restart`.
    #[serde(default)]
    pub attempt: u64,
    /// When the next attempt begins. It is set only during a backoff.
    #[serde(default)]
    pub restart_at: Option<Timestamp>,
    /// How the attempt ended that led to the latest backoff.
    #[serde(default)]
    pub previous_attempt: Option<Attempt>,
    /// The command's exit code, if it is known to have exited.
    pub exit_code: Option<i32>,
    /// The exit codes of the shell line's last pipeline, if one of them is a failure that `exit_code` hides.
    #[serde(default)]
    pub pipe_status: Option<Vec<i32>>,
    /// The signal that ended the command.
    pub signal: Option<Signal>,
    /// Why it ended, for programs. `None` until then, and for a task that a release without this field finished.
    #[serde(default)]
    pub cause: Option<CauseKind>,
    /// Why it did not succeed, in at most 500 characters.
    pub reason: Option<String>,
    /// The command's process id.
    pub pid: Option<u32>,
    /// The TCP ports on which its processes listen now. Only a status, a list and a wait look for them.
    #[serde(default)]
    pub ports: Vec<u16>,
    /// When it was accepted.
    pub created_at: Timestamp,
    /// When it got its slot.
    pub started_at: Option<Timestamp>,
    /// When it ended.
    pub ended_at: Option<Timestamp>,
    /// When it will be stopped.
    pub deadline: Option<Timestamp>,
    /// The time it may run, from the start of each attempt.
    pub timeout_secs: u64,
    /// How much it has logged. A separate stderr has its own count.
    pub bytes: u64,
    /// How much of that `keep_tail` has dropped from the log's front.
    #[serde(default)]
    pub first_offset: u64,
    /// What happens when its log is full.
    #[serde(default)]
    pub overflow: Overflow,
    /// Its second log, if its stderr is separate.
    #[serde(default)]
    pub stderr: Option<StderrLog>,
    /// Whether it runs on a terminal.
    #[serde(default)]
    pub pty: bool,
    /// False if some of its output is not in the log.
    pub capture_complete: bool,
    /// The file with its raw output.
    #[serde(serialize_with = "lossy")]
    pub log_path: PathBuf,
    /// True once the log has been removed to make room, or with its session.
    pub log_evicted: bool,
    /// How many processes outlived the command and were stopped.
    pub leftover_processes: u32,
    /// The names of those processes' programs, at most 10.
    pub leftover_programs: Vec<String>,
    /// What its processes used, in all attempts that have ended, which only the keeper measures. A status, a list and a
    /// wait add what the running attempt has used.
    pub usage: Option<Usage>,
    /// The request's labels.
    pub labels: BTreeMap<String, String>,
    /// The launcher that runs it.
    pub launcher: String,
    /// How its processes are found. `None` until its command has begun, and for a launcher of the host's own.
    #[serde(default)]
    pub containment: Option<Containment>,
    /// The pool that it was submitted to.
    #[serde(default)]
    pub pool: Option<String>,
    /// The node of that pool that has claimed it. Its `pid`, `cwd` and `log_path` are that node's.
    #[serde(default)]
    pub node: Option<String>,
    /// True while nothing can be heard of it, as its node or NATS is silent.
    #[serde(default)]
    pub unreachable: bool,
    /// The task whose coordinator started it, and with which it ends.
    #[serde(default)]
    pub parent: Option<TaskId>,
    /// How far its coordinator has come, in one line.
    #[serde(default)]
    pub progress: Option<String>,
    /// Its private folder, if a coordinator runs it.
    #[serde(default)]
    pub folder: Option<TaskFolder>,
}

impl Task {
    /// How long it ran, or has run so far. `None` if it never started.
    pub fn duration(&self) -> Option<Duration> {
        Some(self.ended_at.unwrap_or_else(Timestamp::now).since(self.started_at?))
    }

    /// While it has not ended: the idempotency key that all restarts of it share.
    #[doc(hidden)]
    pub fn restart_key(&self) -> Option<String> {
        (!self.status.is_final()).then(|| format!("restart/{}", self.id))
    }

    /// Its `older_task` as a sentence.
    #[doc(hidden)]
    pub fn older_task_hint(&self) -> Option<String> {
        self.older_task.as_ref().map(|id| format!("An older task of the same name has not ended: {id}."))
    }

    /// Its `pipe_status` as a phrase.
    #[doc(hidden)]
    pub fn hidden_failure(&self) -> Option<String> {
        let codes: Vec<String> = self.pipe_status.as_ref()?.iter().map(i32::to_string).collect();
        Some(format!("a command in its last pipeline failed (exit codes {})", codes.join(" | ")))
    }

    /// The task with `bytes`, `first_offset` and `log_path` telling of this log.
    #[doc(hidden)]
    pub fn seen_by(mut self, stream: Stream) -> Result<Self> {
        match (stream, self.stderr.clone()) {
            (Stream::Stdout, _) => {}
            (Stream::Stderr, Some(log)) => {
                (self.bytes, self.first_offset, self.log_path) = (log.bytes, log.first_offset, log.log_path);
            }
            (Stream::Stderr, None) => {
                let advice = "read its main log, or start a task with `stderr: \"separate\"` (--stderr separate)";
                return Err(Error::invalid(format!("stream: task {} has no separate stderr log; {advice}", self.id)));
            }
        }
        Ok(self)
    }

    /// Each of its logs.
    pub(crate) fn logs(&self) -> impl Iterator<Item = (Stream, &Path, Extent)> {
        let first = (Stream::Stdout, &*self.log_path, Extent { first_offset: self.first_offset, bytes: self.bytes });
        let second = self.stderr.iter().map(|StderrLog { bytes, first_offset, log_path }| {
            (Stream::Stderr, &**log_path, Extent { first_offset: *first_offset, bytes: *bytes })
        });
        [first].into_iter().chain(second)
    }

    pub(crate) fn bytes_on_disk(&self) -> u64 {
        if self.pool.is_some() {
            return 0;
        }
        self.logs().map(|(_, _, extent)| extent.kept()).sum::<u64>() + self.folder.as_ref().map_or(0, |kept| kept.bytes)
    }

    pub(crate) fn has_dropped_output(&self) -> bool {
        self.logs().any(|(_, _, extent)| extent.first_offset > 0)
    }
}

pub(super) fn lossy<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

/// The files that a task keeps beside its log. They count against the same budgets, and go when the log does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TaskFolder {
    /// Where they are.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// Their size.
    pub bytes: u64,
}

impl TaskFolder {
    /// A file is written under this name first, so that none is ever seen in part.
    pub(crate) const UNFINISHED: &str = ".unfinished";
}

/// What a task's processes used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Usage {
    /// User and system time, summed over all of them.
    pub cpu_secs: f64,
    /// The peak resident memory of the largest one.
    pub peak_memory_bytes: u64,
    /// While it runs: the memory of all of them together. A page that they share counts once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<u64>,
    /// While it runs: how many there are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub processes: Option<u32>,
}

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.2}s of CPU, ", self.cpu_secs)?;
        match self.memory_bytes.zip(self.processes) {
            Some((memory, 1)) => write!(f, "{} of memory in 1 process", Size(memory)),
            Some((memory, processes)) => write!(f, "{} of memory in {processes} processes", Size(memory)),
            None => write!(f, "{} of memory at its peak", Size(self.peak_memory_bytes)),
        }
    }
}

impl Usage {
    /// Of two runs, one after the other.
    pub(crate) fn and(self, other: Self) -> Self {
        let peak_memory_bytes = self.peak_memory_bytes.max(other.peak_memory_bytes);
        Self { cpu_secs: self.cpu_secs + other.cpu_secs, peak_memory_bytes, ..other }
    }
}
