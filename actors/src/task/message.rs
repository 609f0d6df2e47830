//! What a task actor is asked, and what it reports to the registry.

use std::sync::Arc;

use ractor::ActorRef;
use tokio::sync::oneshot;

use crate::attempt;
use crate::feed::Feed;
use crate::input::InputRequest;
use crate::job::Reply;
use crate::life::Event;
use crate::log::Full;
use crate::matching::Matches;
use crate::model::{Cause, Error, LogOffsets, Record, Request, Result, Signal, Task, TaskId};
use crate::pool::News;
use crate::store::Pending;

pub enum Message {
    // From the registry.
    Granted,
    Stop(Cause),
    /// A task that may not survive has been stopped already.
    Shutdown {
        may_survive: bool,
    },
    /// Drop some of the oldest output, to make room for another task. The reply is sent only if that made room.
    Shed(Full, oneshot::Sender<()>),

    // From callers.
    /// A start has repeated this task's idempotency key.
    Repeat {
        attached: bool,
        reply: Reply<Repeat>,
    },
    /// A start of this session is given this task in place of a new one.
    Reuse(String, Reply<oneshot::Receiver<Result<StartAnswer>>>),
    HandBack(Reply<()>),
    CallerLeft,
    /// With `only_if_secs`, the timeout changes only if it is that now.
    Extend {
        timeout_secs: u64,
        only_if_secs: Option<u64>,
        reply: Reply<Task>,
    },
    Signal(Signal, Reply<Task>),
    Input(InputRequest, Reply<()>),
    Shown(Shown, Reply<LogOffsets>),
    /// Input has been sent to the node that runs it.
    InputSent,
    /// Answered once the news is stored, or is known to be of no use.
    News(Box<News>, Reply<()>),

    // From its coordinator.
    Progress(String, Reply<()>),
    /// A file in the task's folder is about to change its size.
    ResizeFile {
        before: u64,
        after: u64,
        reply: Reply<()>,
    },

    // From its own jobs. The number is that of the attempt, as the last one's messages may still arrive.
    ToAttempt(u64, attempt::Message),
    FromAttempt(u64, attempt::AttemptReport),
    Matched(Matches, Reply<()>),
    HeartbeatDue,
    Life(Event),
    /// Time to try again to store its launch.
    RetryLaunchEvent,
}

/// What a task actor tells the registry. Its result is not here: the store announces that, with its event.
pub enum TaskReport {
    /// Its record or its log could not be created.
    Refused(Error),
    /// It goes on without this supervisor.
    Left,
    /// Evict logs so that its session can write. The reply is the budget that stays full, if one does.
    MakeRoom(Reply<Option<Full>>),
    /// Have the largest task that keeps only its tail drop some output. The reply is sent only if that made room.
    ShedElsewhere(Full, oneshot::Sender<()>),
    Children(Reply<Vec<TaskRef>>),
    TasksWithProcesses(Reply<Vec<Arc<Record>>>),
}

/// What the actor of a new task begins with.
pub struct Acceptance {
    /// The write of its record.
    pub stored: Pending<()>,
    pub request: Box<Request>,
    pub reply: Reply<StartAnswer>,
}

/// Sent once the task is queued, or its command runs. If the reply is dropped, the task has ended first.
pub struct StartAnswer {
    pub task: Task,
    pub hints: Vec<String>,
}

/// A caller has shown a session the task's output up to `through`.
pub struct Shown {
    pub session: String,
    pub through: LogOffsets,
    /// Whether the session now knows of any prompt at the end of that output, so that it needs no notice of it.
    pub with_prompt: bool,
}

pub enum Repeat {
    /// Its caller has gone, so it is being cancelled. If it never ran, that frees its key.
    Abandoned,
    Joined {
        answer: oneshot::Receiver<Result<StartAnswer>>,
        attachment: Option<Attachment>,
    },
}

/// Tells the task when an attached caller is gone, even one that left before it was answered.
pub struct Attachment {
    task: TaskRef,
    counted: Option<Arc<()>>,
}

impl Attachment {
    pub fn new(task: TaskRef, feed: &Feed) -> Self {
        Self { task, counted: Some(feed.attach_caller()) }
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        // The count first, as the actor reads it when the message comes.
        self.counted = None;
        self.task.send(Message::CallerLeft);
    }
}

/// The address of a task's actor.
#[derive(Clone)]
pub struct TaskRef {
    pub id: TaskId,
    pub actor: ActorRef<Message>,
}

impl TaskRef {
    /// An actor that has failed is replaced by one that ends the task, so a lost message does no harm.
    pub fn send(&self, message: Message) {
        let _ = self.actor.send_message(message);
    }

    /// `None` if the actor ended before it could answer.
    pub async fn ask<T>(&self, message: impl FnOnce(Reply<T>) -> Message) -> Option<Result<T>> {
        let (reply, answer) = oneshot::channel();
        self.send(message(reply));
        answer.await.ok()
    }
}
