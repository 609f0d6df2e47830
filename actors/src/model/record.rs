//! What is stored about a task beyond what callers see. These types are a stored format: add fields with defaults only.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Leftovers, OsText, Overflow, Relay, RestartRecord, Size, Status, Stderr, Task, Timestamp, WatchRecord, text,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub task: Task,
    pub terms: Terms,
    /// Whether a caller has been told of the task and has let go of it.
    pub handed_back: bool,
    /// The boot in which it got its slot. Process ids mean nothing in any other.
    pub boot_id: Option<String>,
    pub trace: Trace,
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
}

impl Record {
    /// Whether the task should go on without this supervisor.
    pub fn outlives_supervisor(&self) -> bool {
        self.handed_back && self.terms.survive
    }

    /// Whether a coordinator runs it.
    pub fn coordinates(&self) -> bool {
        self.task.folder.is_some()
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.task.timeout_secs)
    }
}

/// A request's settings, with every default filled in.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Terms {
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
}

/// What a later supervisor needs to prove that a process or a pane is the task's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    pub command: Option<ProcessId>,
    pub keeper: Option<ProcessId>,
    pub pane: Option<Pane>,
}

/// A pid with its start time, which together name one process in one boot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    /// May pass to another process once this one is gone.
    pub pid: i32,
    /// When it began, in clock ticks since the boot.
    pub start_ticks: u64,
}

/// A tmux pane that carries the task's tag.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pane {
    pub program: OsText,
    pub socket: OsText,
    pub id: String,
}

/// Why a task is being stopped, and so how it will end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    pub status: Status,
    pub reason: String,
    pub at: Timestamp,
}

impl Cause {
    pub fn now(status: Status, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), at: Timestamp::now() }
    }

    pub fn cancelled(reason: &str) -> Self {
        Self::now(Status::Cancelled, reason)
    }

    /// Dated at the deadline, which was `late` ago.
    pub fn timed_out(timeout: Duration, late: Duration) -> Self {
        let cause = Self::now(Status::TimedOut, format!("ran past its timeout of {}", text::duration(timeout)));
        Self { at: cause.at.before(late), ..cause }
    }

    pub fn idle(limit: Duration) -> Self {
        Self::now(Status::TimedOut, format!("wrote no output for {}, its idle timeout", text::duration(limit)))
    }

    pub fn unspawned(error: &std::io::Error) -> Self {
        Self::now(Status::Failed, format!("could not be started: {error}"))
    }

    /// For a task that waited for `awaited`. However long a chain is, each link names the one before it and the first.
    pub fn skipped(awaited: &Task) -> Self {
        const BECAUSE: &str = "was skipped, because";
        let (id, reason) = (&awaited.id, awaited.reason.as_deref().unwrap_or_default());
        let reason = if awaited.status == Status::Skipped {
            let after_its_id = reason.splitn(3, ' ').nth(2);
            let first = after_its_id.and_then(|rest| rest.strip_prefix(BECAUSE)).unwrap_or(reason);
            format!("task {id} {BECAUSE} {}", first.trim_start())
        } else {
            format!("task {id} ({}) ended as {}: {reason}", text::abridged(&awaited.name, 60), awaited.status)
        };
        Self::now(Status::Skipped, reason)
    }

    /// For a task that was not to outlive its supervisor.
    pub fn orphaned(handed_back: bool) -> Self {
        Self::cancelled(if handed_back {
            "its supervisor ended, and it was not set to survive"
        } else {
            "its supervisor ended while the caller was still attached"
        })
    }
}
