use std::io;

pub type Result<T> = std::result::Result<T, Failure>;

/// Why a call has no result.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The daemon's own answer.
    #[error(transparent)]
    Refused(#[from] taskward::Error),
    /// No daemon listens, and one is expected. Nothing was sent.
    #[error("{0}")]
    NotListening(String),
    #[error("the daemon went away before it had replied; check whether the command took effect, and see daemon.log")]
    ConnectionLost,
    #[error("the daemon was shut down; any new `taskward` command or task starts it again")]
    ShutDown,
    /// SIGTERM has stopped the daemon, and the call's own deadline passed before the next one started.
    #[error("the daemon was stopped, and may be restarting; the task goes on, so try again")]
    Restarting,
    /// The caller could not write out what was read.
    #[error("cannot write the output")]
    Sink(#[source] io::Error),
    #[error(transparent)]
    Other(#[from] anyhow::Error),
}

impl Failure {
    /// Whether the daemon is of a release that does not know this field of a request.
    pub fn is_unknown_field(&self, field: &str) -> bool {
        matches!(self, Self::Refused(error) if error.message.contains(&format!("unknown field `{field}`")))
    }
}
