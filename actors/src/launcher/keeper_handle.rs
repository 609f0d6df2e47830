//! A task that a keeper runs, from the keeper's `Hello` to its release.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::mpsc;

use super::interface::{Launched, Process, Reporter};
use super::keeper_log::{KeeperLog, Logged};
use super::link::{KeeperLink, OrderSender, wake};
use super::lister::Lister;
use super::orphan_sweep::{ScannedTree, TreeHandle};
use super::output::{LentOutput, OutputPipe, OutputReport};
use crate::job::{self, Job};
use crate::keeper::protocol::{KeeperReport, KeeperState, Order};
use crate::life::process::Event;
use crate::model::{Cause, ProcessId, Signal, Stream, TaskConfig, TaskId};
use crate::os::descriptors::{self, Pressure};

/// Adds what the keeper says of the command.
pub fn with_keeper_state(launched: Launched, state: KeeperState) -> Launched {
    let pid = state.identity.command.map(|command| command.pid.cast_unsigned());
    Launched { pid, stdin_pipe: state.stdin_pipe, running_for: state.running_for, identity: state.identity, ..launched }
}

/// A keeper that has said `Hello`, and the descriptors that the supervisor keeps of those that came with it.
pub struct ConnectedKeeper {
    link: KeeperLink,
    pub state: KeeperState,
    config: TaskConfig,
    /// `None` if they are to be borrowed.
    pipes: Option<Vec<OwnedFd>>,
    input: Option<UnixStream>,
    lost_descriptors: bool,
}

impl ConnectedKeeper {
    pub fn new(mut link: KeeperLink, state: KeeperState, config: &TaskConfig) -> Self {
        let expected = state.lendable_outputs.map(|outputs| outputs + usize::from(state.has_input));
        let mut pipes = link.take_descriptors().filter(|all| expected.is_none_or(|count| all.len() == count));
        let lost_descriptors = pipes.is_none();
        let input = pipes.as_mut().filter(|_| state.has_input).and_then(Vec::pop).map(UnixStream::from);
        // An idle timeout needs to see the pipe at all times.
        let can_borrow = state.lendable_outputs.is_some() && config.idle_timeout.is_none();
        pipes.take_if(|pipes| can_borrow && pipes.iter().any(|pipe| Pressure::at(pipe) > Pressure::Low));
        Self { link, state, config: *config, pipes, input, lost_descriptors }
    }

    /// How far into the limit on descriptors this task reaches.
    pub fn pressure(&self) -> Pressure {
        let others = self.pipes.iter().flatten().map(AsFd::as_fd).chain(self.input.iter().map(AsFd::as_fd));
        let highest = others.map(Pressure::at).fold(Pressure::at(&self.link), Pressure::max);
        if self.lost_descriptors { Pressure::Critical } else { highest }
    }

    pub fn into_launched(self, task: TaskId, reporter: Reporter, can_splice: bool) -> Launched {
        let Self { link, state, config, pipes, input, lost_descriptors } = self;
        if lost_descriptors && state.has_input {
            reporter.send(Event::Stop(Cause::unspawned(&descriptors::exhausted())));
        }
        let (orders, keeper, command) = (link.order_sender(), state.identity.keeper, state.identity.command);
        let (outputs, lent) = match pipes {
            Some(pipes) => (pipes.into_iter().map(|pipe| OutputPipe::Held(Arc::new(pipe))).collect(), vec![]),
            None => [Stream::Stdout, Stream::Stderr]
                .into_iter()
                .take(state.lendable_outputs.unwrap_or(0))
                .map(|stream| LentOutput::new(stream, orders.clone(), keeper))
                .map(|(output, reports)| (OutputPipe::Lent(output), reports))
                .unzip(),
        };
        let needs_keeper_log = !can_splice && state.logs_on_order;
        let (keeper_log, logged) = needs_keeper_log.then(|| KeeperLog::new(orders.clone(), keeper)).unzip();
        let lister = Lister::new(&task, &state.identity);
        let progress = Arc::new(Progress { emptied: state.facts.emptied_at.is_some().into(), released: false.into() });
        let (if_killed, stop_orders) = TreeHandle::channel();
        let (socket, shared) = (link.hold_open(), progress.clone());
        // Such a keeper leaves the command unreaped, so the id of the task's session is still the task's when it dies.
        let held_session = state.identity.no_subreaper;
        let relay = job::spawn(async move {
            relay_reports(link, lister, lent, logged, &reporter, &shared).await;
            if !shared.emptied.load(Ordering::SeqCst) && !shared.released.load(Ordering::SeqCst) {
                reporter.send(Event::Stop(Cause::keeper_lost()));
                Box::pin(ScannedTree::of_orphans(&task, &config, command, held_session).watch(stop_orders, reporter))
                    .await;
            }
        });
        let handle = KeeperHandle { orders, keeper, if_killed, progress, _socket: socket, _relay: relay };
        let launched = Launched::with_facts(state.facts.clone());
        with_keeper_state(Launched { outputs, keeper_log, input, process: Some(Box::new(handle)), ..launched }, state)
    }
}

/// Passes the keeper's reports on until the link closes.
async fn relay_reports(
    mut link: KeeperLink,
    lister: Arc<Lister>,
    lent: Vec<mpsc::UnboundedSender<OutputReport>>,
    logged: Option<mpsc::UnboundedSender<Logged>>,
    reporter: &Reporter,
    progress: &Progress,
) {
    let pass_on = |stream: Stream, report| drop(lent.get(stream as usize).map(|output| output.send(report)));
    let mut monotonic = None;
    while let Ok(Some(report)) = link.next_report().await {
        match report {
            KeeperReport::ListDescendants => drop(tokio::spawn(lister.clone().answer(link.order_sender()))),
            KeeperReport::Logged(answer) => drop(logged.as_ref().map(|logged| logged.send(answer))),
            KeeperReport::OutputWaiting(stream) => pass_on(stream, OutputReport::Waiting),
            KeeperReport::OutputEnded(stream) => pass_on(stream, OutputReport::Ended),
            KeeperReport::OutputPipe(stream) => {
                pass_on(stream, OutputReport::Pipe(link.take_descriptors().and_then(|mut all| all.pop())));
            }
            report => {
                progress.emptied.fetch_or(matches!(report, KeeperReport::Emptied(..)), Ordering::SeqCst);
                report.into_event(&mut monotonic).into_iter().for_each(|event| reporter.send(event));
            }
        }
    }
}

struct Progress {
    /// No process of the task is left.
    emptied: AtomicBool,
    /// A released keeper closes the link too. Taking that for its death would kill the processes that are to be left.
    released: AtomicBool,
}

/// Dropping this closes the link, and the keeper goes on by itself.
struct KeeperHandle {
    orders: OrderSender,
    keeper: Option<ProcessId>,
    /// Gets each order to stop as well, and acts on them if the keeper is killed.
    if_killed: TreeHandle,
    progress: Arc<Progress>,
    _socket: Arc<tokio::net::UnixStream>,
    _relay: Job,
}

impl Process for KeeperHandle {
    fn terminate(&mut self) {
        wake(self.keeper);
        self.tell(Order::Terminate);
        self.if_killed.terminate();
    }

    fn kill(&mut self) {
        wake(self.keeper);
        self.tell(Order::Kill);
        self.if_killed.kill();
    }

    fn signal(&mut self, signal: Signal) {
        wake(self.keeper);
        self.tell(Order::Signal(signal));
    }

    fn release(&mut self) {
        self.progress.released.store(true, Ordering::SeqCst);
        self.tell(Order::Release);
    }

    fn tell(&mut self, order: Order) {
        self.orders.send(&order);
    }
}

impl Drop for KeeperHandle {
    fn drop(&mut self) {
        // With no process left, none can have paused the keeper.
        wake(self.keeper.filter(|_| !self.progress.emptied.load(Ordering::SeqCst)));
    }
}
