//! One task's calls, for a caller that would rather not pass ids around.

use std::sync::Arc;

use super::{LogReader, Supervisor, Wait};
use crate::log::{Output, View};
use crate::model::{Outcome, Request, Result, Signal, Started, Task, TaskId};

/// A task and the supervisor that runs it.
///
/// It is cheap to clone, and keeps the supervisor alive. Dropping it does not stop the task.
#[derive(Debug, Clone)]
pub struct TaskHandle {
    supervisor: Supervisor,
    started: Arc<Started>,
}

impl Supervisor {
    /// Starts a shell line or a [`Request`], as [`Supervisor::start`] does, and returns a handle to the task.
    pub async fn run(&self, request: impl Into<Request>) -> Result<TaskHandle> {
        Ok(self.handle_of(self.start(request.into()).await?))
    }

    /// A handle to the task with this id.
    pub async fn handle(&self, id: &str) -> Result<TaskHandle> {
        Ok(self.handle_of(Started::of(self.task(id).await?, vec![])))
    }

    fn handle_of(&self, started: Started) -> TaskHandle {
        TaskHandle { supervisor: self.clone(), started: started.into() }
    }
}

impl TaskHandle {
    /// The task's id.
    pub fn id(&self) -> &TaskId {
        &self.started.task.id
    }

    /// The task as it was when the handle was made, with any hints about its request.
    pub fn started(&self) -> &Started {
        &self.started
    }

    /// The task as it is now.
    pub async fn status(&self) -> Result<Task> {
        self.supervisor.task(self.id()).await
    }

    /// Returns the result once the task is final, and consumes its notice.
    pub async fn wait(&self) -> Result<Outcome> {
        self.supervisor.wait(self.id()).await
    }

    /// Waits with a time limit, or for a pattern or a port, as [`Supervisor::wait_with`] does.
    pub async fn wait_with(&self, wait: Wait) -> Result<Outcome> {
        self.supervisor.wait_with(self.id(), wait).await
    }

    /// Stops the task, and returns it once all its processes are gone.
    pub async fn stop(&self) -> Result<Task> {
        self.supervisor.stop(self.id()).await
    }

    /// Stops the task, and starts a new one from the same request.
    pub async fn restart(&self) -> Result<Self> {
        Ok(self.supervisor.handle_of(self.supervisor.restart(self.id()).await?))
    }

    /// Sends a signal to the task's process group.
    pub async fn signal(&self, signal: Signal) -> Result<Task> {
        self.supervisor.signal(self.id(), signal).await
    }

    /// Writes exactly these bytes to the task's input, which must be [open](crate::model::Stdin::open) or a terminal.
    pub async fn send(&self, text: impl AsRef<[u8]>) -> Result<Task> {
        self.supervisor.input(self.id(), text, false).await
    }

    /// Ends the task's input.
    pub async fn close_input(&self) -> Result<Task> {
        self.supervisor.input(self.id(), "", true).await
    }

    /// A bounded view of the output, as clean text.
    pub async fn logs(&self, view: View) -> Result<Output> {
        self.supervisor.output(self.id(), view).await
    }

    /// The raw output from its beginning, as it is written, until the task is final.
    pub async fn follow(&self) -> Result<LogReader> {
        self.supervisor.follow_log(self.id(), 0).await
    }
}
