//! What every launcher implements, and what it hands to the supervisor.

use std::io::{self, PipeReader};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::keeper_log::KeeperLog;
use super::output::OutputPipe;
use crate::keeper::protocol::Order;
use crate::life::process::{Event, Exit, Facts};
use crate::model::{Cause, Launch, Moment, ProcessIdentity, Record, Signal, TaskId};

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

    /// Takes over a task that an earlier actor had begun. `None` if it was never launched.
    #[doc(hidden)]
    async fn recover(&self, record: &Record, _reporter: Reporter) -> Option<Launched> {
        self.sweep(&record.task.id).await;
        Some(Launched::over(Facts::lost(Cause::supervisor_lost())))
    }

    /// Whether it supports `stdin`, `pty` and `stderr`.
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

    /// Tells a keeper what it must know to go on without the supervisor.
    #[doc(hidden)]
    fn tell(&mut self, _order: Order) {}
}

/// A command that has been started.
pub struct Launched {
    pub(crate) pid: Option<u32>,
    /// One pipe for each of its logs.
    pub(crate) outputs: Vec<OutputPipe>,
    /// Set if its keeper is to write the logs.
    pub(crate) keeper_log: Option<KeeperLog>,
    /// To its input server, if it has one.
    pub(crate) input: Option<UnixStream>,
    /// The inode of its stdin, if that is a pipe and more can be sent.
    pub(crate) stdin_pipe: Option<u64>,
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
        Self {
            pid,
            outputs: vec![output.into()],
            process: Some(Box::new(process)),
            ..Self::with_facts(Facts::default())
        }
    }

    pub(super) fn with_facts(facts: Facts) -> Self {
        let (running_for, identity, hints) = Default::default();
        Self {
            pid: None,
            outputs: vec![],
            keeper_log: None,
            input: None,
            stdin_pipe: None,
            process: None,
            facts,
            running_for,
            identity,
            hints,
        }
    }

    /// A run of which no process is left to wait for.
    pub(crate) fn over(mut facts: Facts) -> Self {
        if facts.emptied_at.is_none() {
            facts.note_emptied(facts.usage, Moment::now());
        }
        Self::with_facts(facts)
    }
}

/// How a [`Launcher`] tells of a task's end. If every clone is dropped before [`Reporter::emptied`], the task is `lost`.
#[derive(Debug, Clone)]
pub struct Reporter {
    events: mpsc::UnboundedSender<Box<Event>>,
    pub(super) requests: LaunchRequests,
}

/// What the supervisor asks of a launcher that has not answered yet. Each token is cancelled to make its request.
#[derive(Debug, Clone, Default)]
pub struct LaunchRequests {
    /// The task is to stop. A command that has not begun must not begin.
    pub stop: CancellationToken,
    /// A caller waits to act on the task's process.
    pub needed: CancellationToken,
}

impl Reporter {
    /// Events are boxed, as a channel holds room for 32 from the start.
    pub(crate) fn channel(requests: LaunchRequests) -> (Self, mpsc::UnboundedReceiver<Box<Event>>) {
        let (events, receiver) = mpsc::unbounded_channel();
        (Self { events, requests }, receiver)
    }

    /// The command itself has ended.
    pub fn exited(&self, exit: Exit) {
        self.send(Event::Exited(exit, Moment::now()));
    }

    /// None of the task's processes is left. Report the exit first.
    pub fn emptied(&self) {
        self.send(Event::Emptied(None, Moment::now()));
    }

    pub(crate) fn send(&self, event: Event) {
        let _ = self.events.send(Box::new(event));
    }
}
