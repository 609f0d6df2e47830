//! What is stored about a task beyond what callers see. These types are a stored format: add fields with defaults only.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Cause, CauseKind, Containment, HeartbeatRecord, Leftovers, LogOffsets, OsText, Overflow, PromptRecord, Relay,
    RestartRecord, Signal, Size, Status, Stderr, Task, TaskId, WatchRecord, text,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub task: Task,
    #[serde(rename = "terms")]
    pub config: TaskConfig,
    /// Whether a caller has been told of the task and has let go of it.
    pub handed_back: bool,
    /// The boot in which it got its slot. Process ids mean nothing in any other.
    pub boot_id: Option<String>,
    #[serde(rename = "trace")]
    pub identity: ProcessIdentity,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watch: Option<WatchRecord>,
    #[serde(default, skip_serializing_if = "Relay::is_unused")]
    pub relay: Relay,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restarts: Option<RestartRecord>,
    /// Whether it runs without holding a slot.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub slotless: bool,
    /// Whether `task.started` has been raised for a launch that had no pid to show for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub started_without_pid: bool,
    /// For a skipped task: the failure at the start of its chain of dependencies, as a sentence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_failure: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heartbeat: Option<HeartbeatRecord>,
    #[serde(default, skip_serializing_if = "PromptRecord::is_unused")]
    pub prompt: PromptRecord,
    /// The task from within which it was started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<TaskId>,
    /// The ids of the sockets that were listening when its attempt began. None of those shows that it is ready.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_listeners: Vec<u64>,
    /// How far each session has been shown its output.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub shown: BTreeMap<String, LogOffsets>,
    /// Its folder with links and `..` resolved, if that differs from `cwd`. `reuse` compares folders in this form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub canonical_cwd: Option<OsText>,
}

impl Record {
    /// Whether the task should go on without this supervisor.
    pub fn outlives_supervisor(&self) -> bool {
        self.handed_back && self.config.survive
    }

    /// Whether its events go to the inbox and the push deliveries. An attached caller gets the result in its reply.
    pub fn notifies(&self) -> bool {
        self.config.notify && self.handed_back
    }

    /// Whether it was cancelled before anything ran and before any caller knew of it. A repeat of its start then runs.
    pub fn was_cancelled_unseen(&self) -> bool {
        let task = &self.task;
        let has_run = !task.capture_complete
            || (task.pid, task.exit_code, task.signal) != (None, None, None)
            || self.started_without_pid
            || self.restarts.is_some();
        task.status == Status::Cancelled && !self.handed_back && task.parent.is_none() && !has_run
    }

    /// Whether it waits for input, at a prompt that no call has shown yet.
    pub fn has_unread_prompt(&self) -> bool {
        self.task.needs_input.is_some() && self.prompt.is_unread
    }

    /// Whether it runs on a node of a pool.
    pub fn is_pooled(&self) -> bool {
        self.task.pool.is_some()
    }

    /// Whether a coordinator runs it.
    pub fn coordinates(&self) -> bool {
        self.task.folder.is_some()
    }

    /// Why the tasks that wait for this one are skipped. `None` unless it has ended without success.
    pub fn skip_cause(&self) -> Option<Cause> {
        let Task { id, name, status, reason, .. } = &self.task;
        if !status.is_final() || *status == Status::Succeeded {
            return None;
        }
        let (name, reason) = (text::abridged(name, 60), reason.as_deref().unwrap_or_default());
        let own_failure = format!("task {id} ({name}) ended as {status}: {reason}");
        // However long a chain is, each task names only the one before it and the first that failed.
        let (reason, first_failure) = match &self.first_failure {
            Some(first) => (format!("task {id} was skipped, because {first}"), first.clone()),
            None => (own_failure.clone(), own_failure),
        };
        Some(Cause { first_failure: Some(first_failure), ..Cause::new(CauseKind::Dependency, reason) })
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.task.timeout_secs)
    }
}

/// A request's settings, with every default filled in.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct TaskConfig {
    pub grace: Duration,
    pub task_bytes: Size,
    pub leftovers: Leftovers,
    pub survive: bool,
    pub notify: bool,
    pub wake: bool,
    pub notice_chars: u32,
    #[serde(default)]
    pub overflow: Overflow,
    #[serde(default)]
    pub stderr: Stderr,
    #[serde(default)]
    pub idle_timeout: Option<Duration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop_signal: Option<Signal>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<Size>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_processes: Option<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub service: bool,
    /// Whether `keep_tail` must copy what it keeps, as the log's file system has no holes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_holes: bool,
}

impl TaskConfig {
    /// What a stop sends first. A paused process must be resumed to act on a signal.
    pub fn stop_signals(&self) -> [Signal; 2] {
        [self.stop_signal.unwrap_or(Signal::TERM), Signal::CONT]
    }
}

/// What a later supervisor needs to prove that a process or a pane is the task's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ProcessIdentity {
    pub command: Option<ProcessId>,
    pub keeper: Option<ProcessId>,
    pub pane: Option<Pane>,
    /// Whether the keeper cannot adopt orphans, so that not all of the task's processes are its descendants.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_subreaper: bool,
}

impl ProcessIdentity {
    pub fn containment(&self) -> Option<Containment> {
        let has_subreaper = self.keeper.is_some() && !self.no_subreaper;
        self.command.map(|_| if has_subreaper { Containment::Subreaper } else { Containment::Group })
    }
}

/// A pid with its start time, which together name one process in one boot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    /// May pass to another process once this one is gone.
    pub pid: i32,
    /// When it began: in clock ticks since the boot on Linux, and in microseconds since 1970 on macOS.
    pub start_ticks: u64,
}

/// A tmux pane that carries the task's tag.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pane {
    pub program: OsText,
    pub socket: OsText,
    pub id: String,
}
