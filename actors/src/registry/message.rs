//! What the registry is asked, and what it answers.

use std::path::PathBuf;
use std::sync::Arc;

use ractor::ActorId;
use tokio::sync::{oneshot, watch};

use crate::feed::Watcher;
use crate::janitor;
use crate::job::Reply;
use crate::model::{Cause, Record, Request, Result, Session, SessionChange, SessionSettings, Task, TaskId, Timestamp};
use crate::store::{Pending, Published};
use crate::task::{self, Attachment, StartAnswer, TaskRef};

pub enum Message {
    Query(Query),
    Start(Box<Submission>, Reply<Admission>),
    /// The notices of the session `reader` are held for the caller.
    Stop {
        scope: Scope,
        /// If given, it replaces the scope's usual cause.
        cause: Option<Cause>,
        reader: Option<String>,
        reply: Reply<Stopping>,
    },
    /// Whether the session could start a task at once. With `wait`, the answer is put off until it could.
    HasSlot {
        session: String,
        wait: bool,
        reply: Reply<bool>,
    },
    /// Passed on to the janitor.
    Janitor(janitor::Message),

    ChangeSession(String, SessionChange, Reply<Session>),
    /// The second reply is sent once the session's logs are gone.
    CloseSession(String, Reply<Stopping>, Reply<()>),
    SetAdmission(bool, Reply<Stopping>),
    /// Answered once no task is left in this supervisor's care.
    Shutdown(Shutdown, Reply<()>),

    /// The store has committed this event.
    Published(Box<Published>),
    FromTask(TaskId, task::TaskReport),
    FromJanitor(janitor::JanitorReport),
    ActorFailed(ActorId, String),
    /// A lease may have run out. Carries the expiry that the timer was set for.
    LeaseDue(String, Timestamp),
    /// Time to try again a close that the store refused.
    RetryClose(String),
    /// The store refused a change, which was in force meanwhile.
    UndoSessionChange {
        name: String,
        before: Option<SessionSettings>,
        refused: SessionSettings,
    },
    /// The store has committed this setting of the admission switch.
    /// The switch with this number is stored.
    AdmissionStored {
        open: bool,
        switch: u64,
    },
}

/// A message that changes nothing.
pub enum Query {
    /// Answers for each id with `None` unless the task is unfinished, and in this supervisor's care.
    Find(Vec<TaskId>, Reply<Vec<Option<Live>>>),
    Overview(Reply<Overview>),
    /// Every unfinished task that has been given to a pool.
    PooledTasks(Reply<Vec<Live>>),
    /// The newest other task of this one's name and session that goes on.
    WithSameName(Box<Task>, Reply<Option<TaskId>>),
    /// Every task that has processes on this machine.
    WithProcesses(Reply<Vec<Arc<Record>>>),
    /// Refused once a shutdown has begun.
    CheckOpen(Reply<()>),
    Sessions(Reply<Vec<Session>>),
    Session(String, Reply<Session>),
    Admission(Reply<bool>),
}

/// A request that has passed every check that needs no registry.
pub struct Submission {
    pub request: Box<Request>,
    /// Its command line with the secrets masked, if it has any.
    pub masked_command: Option<String>,
    /// Its folder with links and `..` resolved, if that differs.
    pub canonical_cwd: Option<PathBuf>,
    pub attached: bool,
    /// The ids of the tasks in its `after`.
    pub after: Vec<TaskId>,
    /// Those of them that were unfinished.
    pub waiting_for: Vec<TaskId>,
    /// Set if one of them has ended without success.
    pub skip: Option<Cause>,
    /// Dropped once its record is stored, even if its caller has gone.
    pub locks: Box<dyn Send>,
}

pub enum Admission {
    Accepted {
        live: Box<Live>,
        answer: oneshot::Receiver<Result<StartAnswer>>,
        attachment: Option<Attachment>,
        hint: Option<String>,
    },
    /// The request asks to reuse a task, and this one fits. If it ends first, the caller is to submit again.
    Reuse(Box<Submission>, Box<Live>),
    /// The caller is to clear the obstacle, which takes time, and submit again.
    TryAgain(Box<Submission>, Obstacle),
}

pub enum Obstacle {
    /// These tasks of `waiting_for` have ended since they were looked up.
    DependenciesEnded(Vec<TaskId>),
    NoLogSpace,
}

/// An unfinished task.
pub struct Live {
    /// As it was when the registry answered.
    pub task: Task,
    pub watcher: Watcher,
    pub actor: TaskRef,
}

/// The tasks that a stop was sent to.
pub struct Stopping {
    pub tasks: Vec<Live>,
    /// They are stopped even if this fails: a full disk must not keep a task running.
    pub recorded: Pending<()>,
}

pub struct Overview {
    /// In their order of arrival, which their times cannot tell within a millisecond.
    pub tasks: Vec<Live>,
    pub sessions: Vec<Session>,
    pub admission: bool,
    /// Changes with the registry. Each task's own changes are in its watcher.
    pub changes: watch::Receiver<()>,
}

/// Which tasks to stop.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// One task.
    Task(TaskId),
    /// Every queued and running task of this session.
    Session(String),
    /// Every queued and running task whose `parent` this is.
    Children(TaskId),
    /// Every queued and running task.
    All,
}

/// What a shutdown does with the tasks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shutdown {
    /// Tasks that `survive` go on, for the next supervisor to adopt. The rest are stopped.
    KeepSurvivors,
    /// Every task is stopped.
    StopTasks,
    /// Every session is closed: its tasks are stopped with no notices, and its logs are removed.
    CloseSessions,
}
