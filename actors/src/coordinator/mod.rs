//! Tasks that are code of the host's, and do their work through other tasks.

mod coordination;
mod launcher;

use async_trait::async_trait;
pub use coordination::Coordination;
pub use launcher::{Connection, Coordinated};

/// Runs a task that has no process of its own, and starts and awaits others: its children.
///
/// A request names it as its `launcher`. The task takes no slot, so it never keeps its children from running. It is
/// waited for, stopped, timed and told of like any other, and is final only once all its children are.
#[async_trait]
pub trait Coordinator: Send + Sync + 'static {
    /// Does the task's work.
    ///
    /// The future is dropped when the supervisor ends, and the next supervisor calls this again from the start. Keep
    /// what must last in the task's folder, and come to the same conclusion as before.
    async fn run(&self, task: &Coordination) -> Conclusion;
}

/// How a [`Coordinator`]'s work ended. If its task was being stopped, the stop decides the status.
#[derive(Debug, Clone, PartialEq)]
pub struct Conclusion {
    output: String,
    failure: Option<String>,
}

impl Conclusion {
    /// The task succeeds, with `output` as its log.
    pub fn succeeded(output: impl Into<String>) -> Self {
        Self { output: output.into(), failure: None }
    }

    /// The task fails for this `reason`, with exit code 1 and `output` as its log.
    pub fn failed(reason: impl Into<String>, output: impl Into<String>) -> Self {
        Self { output: output.into(), failure: Some(reason.into()) }
    }
}
