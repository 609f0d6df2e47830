//! How a task's command gets started, watched and stopped.

pub mod command;
mod direct;
mod keeper;
mod link;
mod nursery;
mod set;
mod strays;
pub mod tmux;

use std::io::{self, PipeReader};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use async_trait::async_trait;
pub use keeper::{dismiss_keeper, kill_without_keeper};
pub use link::wake;
pub use set::Launchers;
use tokio::sync::mpsc;

use crate::keeper::protocol::Order;
use crate::life::process::{Event, Exit, Facts};
use crate::log::Entrust;
use crate::model::{Cause, Launch, ProcessIdentity, Record, Signal, TaskId, Timestamp};

/// Starts commands: in a container, over ssh, or not at all in a test.
///
/// The supervisor does the rest: the log, the limits, the timeout, the order of a stop, and the result.
/// A request for `stdin`, `pty` or a separate `stderr` is refused before it reaches a launcher of the host's.
#[async_trait]
pub trait Launcher: Send + Sync + 'static {
    /// Starts the command, and keeps `reporter` to tell of its end. An error makes the task `failed`.
    async fn launch(&self, launch: Launch, reporter: Reporter) -> io::Result<Launched>;

    /// Removes what is left of a task whose supervisor died while it ran. The task is then `lost`.
    async fn sweep(&self, _task: &TaskId) {}

    /// Takes up a task that had a slot under an earlier actor. `None` if it was never launched.
    #[doc(hidden)]
    async fn recover(&self, record: &Record, _reporter: Reporter) -> Option<Launched> {
        self.sweep(&record.task.id).await;
        Some(Launched::over(Facts::lost(Cause::supervisor_lost())))
    }

    /// Whether it heeds `stdin`, `pty` and `stderr`.
    #[doc(hidden)]
    fn wires_streams(&self) -> bool {
        false
    }

    /// Whether its tasks are looked after when no supervisor is.
    #[doc(hidden)]
    fn outlives_supervisor(&self) -> bool {
        false
    }

    /// Whether its tasks are a coordinator's, with children and a folder in place of a process.
    #[doc(hidden)]
    fn coordinates(&self) -> bool {
        false
    }

    /// False for tasks that only wait for work done elsewhere. Those never queue.
    #[doc(hidden)]
    fn takes_slot(&self) -> bool {
        !self.coordinates()
    }
}

/// The way to stop what a [`Launcher`] started. No method may block.
pub trait Process: Send + 'static {
    /// Asks all of the task's processes to end, as SIGTERM does.
    fn terminate(&mut self);

    /// Ends all of them by force. It is also called if the task's actor fails or is dropped.
    fn kill(&mut self);

    /// Passes on a caller's signal.
    fn signal(&mut self, signal: Signal);

    /// The result is stored. Any process that still runs is meant to be left.
    fn release(&mut self) {}

    /// Tells a keeper what it must know to stand in.
    #[doc(hidden)]
    fn tell(&mut self, _order: Order) {}

    /// With no keeper, a supervisor's death ends the capture anyway, so there is nobody to entrust a spill to.
    #[doc(hidden)]
    fn entrust(&self) -> Entrust {
        Box::new(|_, _| true)
    }
}

/// A command that has been started.
pub struct Launched {
    pub(crate) pid: Option<u32>,
    /// One pipe for each of its logs.
    pub(crate) outputs: Vec<PipeReader>,
    /// To its console, if it has one.
    pub(crate) line: Option<UnixStream>,
    pub(crate) process: Option<Box<dyn Process>>,
    /// What has happened to it so far.
    pub(crate) facts: Facts,
    pub(crate) running_for: Duration,
    pub(crate) identity: ProcessIdentity,
    pub(crate) hints: Vec<String>,
}

impl Launched {
    /// `output` is the pipe that its stdout and stderr go to. `pid` is only shown, never signalled.
    pub fn new(pid: Option<u32>, output: PipeReader, process: impl Process) -> Self {
        Self { pid, outputs: vec![output], process: Some(Box::new(process)), ..Self::known(Facts::default()) }
    }

    fn known(facts: Facts) -> Self {
        let (running_for, identity, hints) = Default::default();
        Self { pid: None, outputs: vec![], line: None, process: None, facts, running_for, identity, hints }
    }

    /// A run of which no process is left to wait for.
    pub(crate) fn over(mut facts: Facts) -> Self {
        facts.emptied_at.get_or_insert_with(Timestamp::now);
        Self::known(facts)
    }
}

/// How a [`Launcher`] tells of a task's end. If every clone is dropped before [`Reporter::emptied`], the task is `lost`.
#[derive(Debug, Clone)]
pub struct Reporter(mpsc::UnboundedSender<Box<Event>>);

impl Reporter {
    /// Boxed, as a channel holds room for 32 from the start.
    pub(crate) fn channel() -> (Self, mpsc::UnboundedReceiver<Box<Event>>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), receiver)
    }

    /// The command itself has ended.
    pub fn exited(&self, exit: Exit) {
        self.send(Event::Exited(exit, Timestamp::now()));
    }

    /// None of the task's processes is left. Report the exit first.
    pub fn emptied(&self) {
        self.send(Event::Emptied(None, Timestamp::now()));
    }

    pub(crate) fn send(&self, event: Event) {
        let _ = self.0.send(Box::new(event));
    }
}
