use serde::{Deserialize, Serialize};

/// The result of every fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal or a fault. Its message names the cause and says what to do next.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// The kind of error, for programs.
    pub code: ErrorCode,
    /// The cause and the way out, for people and models.
    pub message: String,
}

/// The kinds of [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// A field or setting is wrong.
    InvalidRequest,
    /// A call over TCP lacks the token.
    Unauthorized,
    /// No task has that id, prefix or name.
    UnknownTask,
    /// The call does not fit the present state of the task, session or folder.
    Conflict,
    /// The input is past a stated limit.
    TooLarge,
    /// Every slot is taken, and the request did not ask to queue.
    SlotsFull,
    /// The queue is at its limit.
    QueueFull,
    /// No log space is left, and none can be evicted.
    BudgetExhausted,
    /// The supervisor has shut down, or admission is off.
    Closed,
    /// The daemon can take no more connections for now.
    Overloaded,
    /// NATS, or the node that has the task, does not answer.
    Unreachable,
    /// The store or a log could not be read or written.
    Storage,
}

impl ErrorCode {
    /// An error of this kind.
    pub fn with(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into() }
    }
}

impl Error {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        ErrorCode::InvalidRequest.with(message)
    }

    pub(crate) fn storage(doing: impl std::fmt::Display, cause: impl std::fmt::Display) -> Self {
        ErrorCode::Storage.with(format!("cannot {doing}: {cause}"))
    }

    pub(crate) fn shut_down() -> Self {
        ErrorCode::Closed.with("the supervisor has shut down; start it again")
    }

    pub(crate) fn parent_is_stopping(parent: &str) -> Self {
        ErrorCode::Conflict.with(format!("task {parent} is being stopped, so it can start no child"))
    }

    pub(crate) fn cannot_extend(id: &str) -> Self {
        let message = format!("task {id} has ended or is ending, so its timeout cannot change; rerun it instead");
        ErrorCode::Conflict.with(message)
    }

    pub(crate) fn nothing_to_signal(id: &str) -> Self {
        ErrorCode::Conflict.with(format!("task {id} is not running, so it has no process to signal"))
    }

    pub(crate) fn unknown_task(reference: &str) -> Self {
        let reference = super::text::one_line(reference, super::text::MAX_NAME_CHARS);
        ErrorCode::UnknownTask.with(format!("unknown task {reference:?}; list the tasks to see their ids and names"))
    }
}
