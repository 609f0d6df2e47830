//! The task actor. It owns one task's process, log writer and timeout, and carries out the effects of its `Life`.

mod begin;
mod capture;
mod feed;
mod meter;
mod run;

use std::sync::Arc;
use std::time::Duration;

pub use begin::Begin;
pub use feed::{End, Feed, Progress, Watcher};
pub use meter::Meter;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::oneshot;

use self::run::Run;
use crate::console::Ask;
use crate::context::Context;
use crate::job::Reply;
use crate::launcher::Launched;
use crate::life::Event;
use crate::log::Full;
use crate::model::{Cause, Outcome, Record, Signal, Trace};

pub enum Message {
    Stop(Cause),
    Timeout(Duration),
    Signal(Signal),
    Console(Ask, Reply<()>),
    /// Tell the keeper that the task is handed back, then run this.
    HandBack(Box<dyn FnOnce() + Send>),
    /// Drop some of the oldest output, for a neighbour's sake. The reply is sent only if that made room.
    Shed(Full, oneshot::Sender<()>),
    /// Leave the task to its keeper.
    Detach,
    /// The result is stored.
    Release,

    Launched(Box<Launched>),
    Life(Event),
    /// Timers carry a serial number, as one that was replaced may have fired already.
    Timer(u64),
    Deadline(u64),
    /// A detach has waited for the launcher long enough.
    DetachNow,
    Panicked(String),
}

/// What a task actor tells the registry.
pub enum Report {
    Launched {
        pid: Option<u32>,
        trace: Trace,
        hints: Vec<String>,
    },
    /// A shared budget is full.
    NeedsRoom(oneshot::Sender<Room>),
    /// Comes before a result that no further attempt may follow.
    Unrepeatable,
    Finished(Box<Outcome>),
    Detached,
}

/// The registry's answer to [`Report::NeedsRoom`].
pub enum Room {
    Made,
    /// Nothing can be evicted, and of the tasks that keep only their tail, this one holds the most.
    HeldBy(ActorRef<Message>, Full),
    None,
}

pub type Tell = Arc<dyn Fn(Report) + Send + Sync>;

pub struct Assignment {
    pub context: Arc<Context>,
    pub record: Record,
    pub begin: Begin,
    pub meter: Meter,
    pub tell: Tell,
}

pub struct TaskActor;

impl Actor for TaskActor {
    type Msg = Message;
    type State = Box<Run>;
    type Arguments = Box<Assignment>;

    async fn pre_start(
        &self,
        myself: ActorRef<Message>,
        assignment: Box<Assignment>,
    ) -> Result<Box<Run>, ActorProcessingErr> {
        Ok(Box::new(Run::begin(myself, *assignment)))
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        run: &mut Box<Run>,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Panicked(panic) => return Err(panic.into()),
            message => run.handle(message).await,
        }
        Ok(())
    }
}
