//! The keeper launcher: the supervisor's end of the link to each task's keeper.

use std::io::{self, PipeReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use tokio::io::Interest;
use tokio::sync::mpsc;

use super::nursery::Nursery;
use super::strays::{self, Orders, Tree};
use super::{Launched, Launcher, Process, Reporter, tmux};
use crate::folder::Folder;
use crate::job::{self, Job, persist};
use crate::keeper::files::Files;
use crate::keeper::protocol::{self, Charter, Inbound, Order, Report, State};
use crate::life::Event;
use crate::model::{Cause, Launch, ProcessId, Record, Signal, Status, TaskId, Trace};
use crate::os;

const WAKE_AFTER: Duration = Duration::from_millis(250);
const KILLED: &str = "its keeper was killed";

/// Where new keepers come from.
pub enum Place {
    Nursery(Arc<Nursery>),
    Pane,
}

pub struct Keepers {
    folder: Folder,
    place: Place,
}

/// What there is of a task's keeper.
enum Found {
    Keeper(Link, State),
    ExitRecord(State),
    /// It had begun to launch the command, and is gone.
    Mark(Option<State>),
    Nothing,
}

impl Found {
    /// `None` if the command was never launched.
    fn take_up(self, task: TaskId, recorded: Trace, reporter: Reporter) -> Option<Launched> {
        match self {
            Self::Keeper(link, state) => Some(link.into_launched(task, state, reporter)),
            Self::ExitRecord(state) => Some(described(Launched::over(state.facts.clone()), state)),
            Self::Mark(state) => Some(strays::sweep(&task, state.map_or(recorded, |s| s.trace), KILLED, reporter)),
            Self::Nothing => None,
        }
    }
}

impl Keepers {
    pub fn new(folder: &Folder, place: Place) -> Self {
        Self { folder: folder.clone(), place }
    }

    /// The socket is bound first, so that a later supervisor finds the keeper from its first moment.
    async fn new_keeper(&self, launch: Launch, files: &Files) -> io::Result<(Link, Vec<String>)> {
        let listener = files.listen()?;
        crate::crash::point("bound");
        let (socket, pane, hints) = match &self.place {
            Place::Nursery(nursery) => (nursery.new_keeper().await?, None, vec![]),
            Place::Pane => tmux::open_pane(&launch, &files.socket, &listener).await?,
        };
        crate::crash::point("forked");
        let link = Link::new(socket)?;
        let charter = Charter::new(launch, &self.folder, pane, matches!(self.place, Place::Pane));
        match link.send_charter(&charter, &listener).await {
            // A keeper that could not be forked has closed the link, and has left word of why.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok((link, hints)),
        }
    }

    /// The keeper writes its exit record before it stops listening, so the order here misses nothing.
    async fn find(files: &Files) -> io::Result<Found> {
        match os::socket::connect(&files.socket) {
            Ok(socket) => {
                let mut link = Link::new(socket)?;
                if let Some(Report::Hello(state)) = link.greeting(files).await? {
                    return Ok(Found::Keeper(link, *state));
                }
            }
            Err(error) if os::socket::nobody_listens(&error) => {}
            Err(error) => return Err(error),
        }
        Ok(match (files.read_exit_record()?, files.read_mark()?) {
            (Some(Some(state)), _) => Found::ExitRecord(state),
            (Some(None), _) => Found::Mark(None),
            (None, Some(mark)) => Found::Mark(mark),
            (None, None) => Found::Nothing,
        })
    }
}

#[async_trait]
impl Launcher for Keepers {
    async fn launch(&self, launch: Launch, reporter: Reporter) -> io::Result<Launched> {
        let (task, files) = (launch.task.clone(), Files::of(&self.folder, &launch.task));
        let (mut link, hints) = self.new_keeper(launch, &files).await?;
        crate::crash::point("chartered");
        let found = match link.greeting(&files).await {
            Ok(Some(Report::Hello(state))) => {
                // Only now, so that a keeper that never gets this far leaves no dead pane.
                if let Some(pane) = &state.trace.pane {
                    tmux::keep_readable(pane, &task).await;
                }
                Found::Keeper(link, *state)
            }
            Ok(Some(Report::Refused(why))) => return Err(io::Error::other(why)),
            // The command may have been launched all the same.
            _ => {
                drop(link);
                persist("reach a keeper", || Self::find(&files)).await
            }
        };
        let launched = found.take_up(task, Trace::default(), reporter);
        Ok(Launched { hints, ..launched.ok_or_else(|| io::Error::other("its keeper ended before launching it"))? })
    }

    async fn recover(&self, record: &Record, reporter: Reporter) -> Option<Launched> {
        let files = Files::of(&self.folder, &record.task.id);
        let found = match persist("reach a keeper", || Self::find(&files)).await {
            // A power cut can lose a mark, so only within one boot is its absence proof of anything.
            Found::Nothing | Found::Mark(_) if !strays::is_of_this_boot(record) => return Some(strays::rebooted()),
            Found::Nothing if record.task.pid.is_some() => Found::Mark(None),
            found => found,
        };
        found.take_up(record.task.id.clone(), record.trace.clone(), reporter)
    }

    fn wires_streams(&self) -> bool {
        true
    }

    fn outlives_supervisor(&self) -> bool {
        true
    }
}

/// Adds what the keeper says of the command.
fn described(launched: Launched, state: State) -> Launched {
    let pid = state.trace.command.map(|command| command.pid.cast_unsigned());
    Launched { pid, running_for: state.running_for, trace: state.trace, ..launched }
}

/// A task can pause its own keeper, which is its parent.
pub fn wake(keeper: Option<ProcessId>) {
    keeper.inspect(|&keeper| os::process::signal(keeper, &[Signal::CONT]));
}

/// Kills what can be proved the task's, for a task that must end though its keeper has not said that it is gone.
pub async fn kill_without_keeper(folder: &Folder, record: &Record) {
    if !strays::is_of_this_boot(record) {
        return;
    }
    let trace = Files::of(folder, &record.task.id).trace().unwrap_or_else(|| record.trace.clone());
    let tree = Tree::unwatched(&record.task.id, trace.command);
    job::blocking(move || drop(tree)).await;
    wake(trace.keeper);
}

struct Link {
    socket: Arc<tokio::net::UnixStream>,
    inbound: Inbound,
}

impl Link {
    fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self { socket: Arc::new(tokio::net::UnixStream::from_std(socket)?), inbound: Inbound::default() })
    }

    async fn send_charter(&self, charter: &Charter, listener: &impl AsFd) -> io::Result<()> {
        let line = protocol::encode(charter);
        let mut sent = 0;
        while sent < line.len() {
            let descriptors = if sent == 0 { &[listener.as_fd()][..] } else { &[] };
            let send = || os::socket::send(&*self.socket, &line[sent..], descriptors);
            sent += self.socket.async_io(Interest::WRITABLE, send).await?;
        }
        Ok(())
    }

    /// The next report, or `None` once the keeper has closed the link.
    async fn next(&mut self) -> io::Result<Option<Report>> {
        loop {
            if let Some(report) = self.inbound.next() {
                return Ok(Some(report));
            }
            if !self.socket.async_io(Interest::READABLE, || self.inbound.fill(&*self.socket)).await? {
                return Ok(None);
            }
        }
    }

    /// The first report. A keeper that is slow with it may have been paused by its command.
    async fn greeting(&mut self, files: &Files) -> io::Result<Option<Report>> {
        loop {
            match tokio::time::timeout(WAKE_AFTER, self.next()).await {
                Ok(report) => return report,
                Err(_) => wake(files.trace().and_then(|trace| trace.keeper)),
            }
        }
    }

    fn into_launched(mut self, task: TaskId, state: State, reporter: Reporter) -> Launched {
        let line = state.has_line.then(|| self.inbound.take_descriptor()).flatten().map(UnixStream::from);
        let outputs = self.inbound.take_descriptors().into_iter().map(PipeReader::from).collect();
        let (orders, inbox) = mpsc::unbounded_channel();
        let (socket, command, emptied) = (self.socket.clone(), state.trace.command, state.facts.emptied_at.is_some());
        let released = Arc::new(AtomicBool::new(false));
        let was_released = released.clone();
        let relay = job::spawn(async move {
            if !emptied && !self.relay(&reporter).await && !was_released.load(Ordering::SeqCst) {
                reporter.send(Event::Stop(Cause::now(Status::Lost, KILLED)));
                Tree::unwatched(&task, command).watch(inbox, reporter).await;
            }
        });
        let process = Kept { socket, keeper: state.trace.keeper, if_killed: Orders(orders), released, _relay: relay };
        described(
            Launched { outputs, line, process: Some(Box::new(process)), ..Launched::known(state.facts.clone()) },
            state,
        )
    }

    /// Passes reports on until the tree is empty. Returns false if the keeper died first.
    async fn relay(&mut self, reporter: &Reporter) -> bool {
        while let Ok(Some(report)) = self.next().await {
            match report {
                Report::Exited(exit, at) => reporter.send(Event::Exited(exit, at)),
                Report::Found(census) => reporter.send(Event::Found(census)),
                Report::Stopped(cause) => reporter.send(Event::Stop(cause)),
                Report::Emptied(usage, at) => {
                    reporter.send(Event::Emptied(usage, at));
                    return true;
                }
                Report::Hello(_) | Report::Refused(_) => {}
            }
        }
        false
    }
}

/// A task in a keeper's hands. Dropping this closes the link, and the keeper stands in.
struct Kept {
    socket: Arc<tokio::net::UnixStream>,
    keeper: Option<ProcessId>,
    /// Gets each order to stop as well, and acts on them if the keeper is killed.
    if_killed: Orders,
    /// A released keeper closes the link too. Taking that for its death would sweep the processes that were let go.
    released: Arc<AtomicBool>,
    _relay: Job,
}

impl Process for Kept {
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
        self.released.store(true, Ordering::SeqCst);
        self.tell(Order::Release);
    }

    fn tell(&mut self, order: Order) {
        // An order is far smaller than the socket's buffer, and the relay notices a keeper that is gone.
        let _ = os::socket::send(&*self.socket, &protocol::encode(&order), &[]);
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        wake(self.keeper);
    }
}
