//! Why a task is stopped, and why it ended.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Moment, MonotonicTime, Status, Timestamp, text};

/// Why a task ended, as one word for programs. Its `reason` says the same in a sentence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CauseKind {
    /// The command exited by itself, with any code.
    Exit,
    /// A signal that was not part of a stop ended the command.
    Signal,
    /// The command could not be started.
    LaunchFailed,
    /// Its log could not be written.
    LogFailed,
    /// Its coordinator reported a failure.
    CoordinatorFailed,
    /// Its actor failed, which is a bug in Taskward or in a host's launcher.
    InternalError,
    /// It ran past its timeout.
    Timeout,
    /// It wrote no output for its idle timeout.
    IdleTimeout,
    /// Its log reached a byte limit.
    OutputLimit,
    /// Its processes used more memory than its limit.
    MemoryLimit,
    /// It had more processes than its limit.
    ProcessLimit,
    /// A task in its `after` did not succeed.
    Dependency,
    /// A caller asked to stop it, its session or all tasks.
    Stop,
    /// Its parent task stopped it, or ended.
    Parent,
    /// Its attached caller went away.
    CallerGone,
    /// Its session was closed.
    SessionClosed,
    /// Its session's lease was not renewed in time.
    LeaseExpired,
    /// Admission was switched off.
    AdmissionOff,
    /// Its supervisor was shut down.
    Shutdown,
    /// Its supervisor died, and it was not to go on without it.
    Orphaned,
    /// Its supervisor died, and no keeper watched it meanwhile.
    SupervisorLost,
    /// Its keeper was killed.
    KeeperLost,
    /// The fleet lost it, or gave up its node.
    NodeLost,
    /// The machine restarted.
    Reboot,
    /// The cause is not known, or is one that only a newer release knows.
    #[serde(other)]
    Unknown,
}

impl CauseKind {
    /// The status of a task that is stopped for this cause.
    fn status(self) -> Status {
        match self {
            Self::Exit | Self::Signal | Self::LaunchFailed | Self::LogFailed => Status::Failed,
            Self::CoordinatorFailed | Self::InternalError | Self::MemoryLimit | Self::ProcessLimit => Status::Failed,
            Self::Timeout | Self::IdleTimeout => Status::TimedOut,
            Self::OutputLimit => Status::OutputLimit,
            Self::Dependency => Status::Skipped,
            Self::Stop | Self::Parent | Self::CallerGone | Self::SessionClosed => Status::Cancelled,
            Self::LeaseExpired | Self::AdmissionOff | Self::Shutdown | Self::Orphaned => Status::Cancelled,
            Self::SupervisorLost | Self::KeeperLost | Self::NodeLost | Self::Reboot | Self::Unknown => Status::Lost,
        }
    }
}

impl fmt::Display for CauseKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Why a task is being stopped, and so how it will end. It is stored, and sent to keepers: add fields with defaults only.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cause {
    pub status: Status,
    /// `None` in what the first release wrote. Use [`Cause::kind`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<CauseKind>,
    pub reason: String,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_monotonic: Option<MonotonicTime>,
    /// For a skip: the failure at the start of the chain of dependencies, as a sentence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_failure: Option<String>,
}

impl Cause {
    pub fn new(kind: CauseKind, reason: impl Into<String>) -> Self {
        let now = Moment::now();
        Self {
            status: kind.status(),
            kind: Some(kind),
            reason: reason.into(),
            at: now.wall,
            at_monotonic: now.monotonic,
            first_failure: None,
        }
    }

    pub fn moment(&self) -> Moment {
        Moment { wall: self.at, monotonic: self.at_monotonic }
    }

    /// Where no kind was stored, the most general one that fits the status.
    pub fn kind(&self) -> CauseKind {
        self.kind.unwrap_or(match self.status {
            Status::TimedOut => CauseKind::Timeout,
            Status::Cancelled => CauseKind::Stop,
            Status::OutputLimit => CauseKind::OutputLimit,
            Status::Skipped => CauseKind::Dependency,
            _ => CauseKind::Unknown,
        })
    }

    /// Whether it ends with no grace period, in which it would go on taking the machine's resources.
    pub fn is_urgent(&self) -> bool {
        matches!(self.kind(), CauseKind::MemoryLimit | CauseKind::ProcessLimit)
    }

    /// For a pooled task that ends with no result from a node. The fleet's messages carry only a status and a sentence.
    pub fn from_fleet(status: Status, reason: impl Into<String>) -> Self {
        match status {
            Status::Failed => Self::new(CauseKind::LaunchFailed, reason),
            Status::Queued | Status::Running | Status::Succeeded | Status::Lost => {
                Self::new(CauseKind::NodeLost, reason)
            }
            status => Self { status, kind: None, ..Self::new(CauseKind::Unknown, reason) },
        }
    }

    /// Dated at the deadline, which was `late` ago.
    pub fn timed_out(timeout: Duration, late: Duration) -> Self {
        let cause = Self::new(CauseKind::Timeout, format!("ran past its timeout of {}", text::duration(timeout)));
        let deadline = Moment::ago(late);
        Self { at: deadline.wall, at_monotonic: deadline.monotonic, ..cause }
    }

    pub fn idle(limit: Duration) -> Self {
        Self::new(CauseKind::IdleTimeout, format!("wrote no output for {}, its idle timeout", text::duration(limit)))
    }

    pub fn unspawned(error: &std::io::Error) -> Self {
        Self::new(CauseKind::LaunchFailed, format!("could not be started: {error}"))
    }

    /// For a task that was not to outlive its supervisor.
    pub fn orphaned(handed_back: bool) -> Self {
        let reason = if handed_back {
            "its supervisor ended, and it was not set to survive"
        } else {
            "its supervisor ended while the caller was still attached"
        };
        Self::new(CauseKind::Orphaned, reason)
    }

    pub fn on_request() -> Self {
        Self::new(CauseKind::Stop, "stopped on request")
    }

    pub fn for_restart() -> Self {
        Self::new(CauseKind::Stop, "stopped for a restart, which runs the same command as a new task")
    }

    pub fn caller_gone() -> Self {
        Self::new(CauseKind::CallerGone, "its caller went away while attached")
    }

    pub fn by_parent() -> Self {
        Self::new(CauseKind::Parent, "its parent had no more use for it")
    }

    pub fn shutdown() -> Self {
        Self::new(CauseKind::Shutdown, "its supervisor was shut down")
    }

    pub fn supervisor_lost() -> Self {
        Self::new(CauseKind::SupervisorLost, "its supervisor died while it ran")
    }

    pub fn keeper_lost() -> Self {
        Self::new(CauseKind::KeeperLost, "its keeper was killed")
    }
}
