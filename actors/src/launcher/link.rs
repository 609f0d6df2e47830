//! The supervisor's end of the link to one keeper.

use super::nursery::{Nursery, Spare};
use super::strays::{Orders, Tree};
use super::{Launched, Process, Reporter};
use crate::job::{self, Job};
use crate::keeper::files::{Files, SpareFiles};
use crate::keeper::protocol::{self, Charter, Inbound, Order, Report, State};
use crate::life::process::Event;
use crate::log::Entrust;
use crate::model::{Cause, ProcessId, Signal, TaskId};
use crate::os;
use std::io::{self, PipeReader};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tokio::io::Interest;
use tokio::sync::mpsc;

const WAKE_AFTER: Duration = Duration::from_millis(250);
/// Only beside a task this brief does a fork cost enough to use a keeper again.
const BRIEF: Duration = Duration::from_secs(1);

/// Adds what the keeper says of the command.
pub fn described(launched: Launched, state: State) -> Launched {
    let pid = state.identity.command.map(|command| command.pid.cast_unsigned());
    Launched { pid, running_for: state.running_for, identity: state.identity, ..launched }
}

/// A task can pause its own keeper, which is its parent.
pub fn wake(keeper: Option<ProcessId>) {
    keeper.inspect(|&keeper| os::process::signal(keeper, &[Signal::CONT]));
}

pub type Socket = Arc<tokio::net::UnixStream>;

pub fn register(socket: UnixStream) -> io::Result<Socket> {
    socket.set_nonblocking(true)?;
    tokio::net::UnixStream::from_std(socket).map(Arc::new)
}

/// How a keeper that comes from the nursery may go back to it.
struct WayBack {
    nursery: Weak<Nursery>,
    files: Files,
    spare_files: Option<SpareFiles>,
    until: Instant,
}

pub struct Link {
    socket: Socket,
    way_back: Option<Box<WayBack>>,
    inbound: Inbound,
    /// The timeout that the keeper is known to have, in seconds.
    timeout: Option<u64>,
}

impl Link {
    pub fn new(socket: UnixStream) -> io::Result<Self> {
        Ok(Self { socket: register(socket)?, way_back: None, inbound: Inbound::default(), timeout: None })
    }

    pub fn from_nursery(
        socket: Socket,
        nursery: &Arc<Nursery>,
        files: &Files,
        spare_files: Option<SpareFiles>,
    ) -> Self {
        let (nursery, until) = (Arc::downgrade(nursery), Instant::now() + BRIEF);
        let way_back = WayBack { nursery, files: files.clone(), spare_files, until };
        Self { socket, way_back: Some(Box::new(way_back)), inbound: Inbound::default(), timeout: None }
    }

    pub async fn send_charter(&mut self, charter: &Charter, listener: Option<UnixListener>) -> io::Result<()> {
        let line = protocol::encode(charter);
        self.timeout = Some(charter.launch.timeout_secs);
        // The socket is empty, so there is no need to wait until the runtime has seen that.
        let mut sent = os::socket::send(&*self.socket, &line, listener.as_ref().map(AsFd::as_fd).as_slice())?;
        while sent < line.len() {
            let send = || os::socket::send(&*self.socket, &line[sent..], &[]);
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
    pub async fn greeting(&mut self, files: &Files) -> io::Result<Option<Report>> {
        loop {
            match tokio::time::timeout(WAKE_AFTER, self.next()).await {
                Ok(report) => return report,
                Err(_) => wake(files.identity().and_then(|identity| identity.keeper)),
            }
        }
    }

    pub fn into_launched(mut self, task: TaskId, state: State, reporter: Reporter) -> Launched {
        let line = state.has_line.then(|| self.inbound.take_descriptor()).flatten().map(UnixStream::from);
        let outputs = self.inbound.take_descriptors().into_iter().map(PipeReader::from).collect();
        let (orders, inbox) = mpsc::unbounded_channel();
        let (socket, command, emptied) =
            (self.socket.clone(), state.identity.command, state.facts.emptied_at.is_some());
        let (marks, timeout) = (Arc::new(Marks::default()), self.timeout);
        let (shared, way_back) = (marks.clone(), self.way_back.take());
        let relay = job::spawn(async move {
            if !emptied && !self.relay(&reporter, &shared).await && !shared.released.load(Ordering::SeqCst) {
                reporter.send(Event::Stop(Cause::keeper_lost()));
                Tree::unwatched(&task, command).watch(inbox, reporter).await;
            }
        });
        let process = Kept {
            socket,
            keeper: state.identity.keeper,
            timeout,
            if_killed: Orders(orders),
            marks,
            way_back,
            _relay: relay,
        };
        described(
            Launched { outputs, line, process: Some(Box::new(process)), ..Launched::known(state.facts.clone()) },
            state,
        )
    }

    /// Passes reports on until the tree is empty. Returns false if the keeper died first.
    async fn relay(&mut self, reporter: &Reporter, marks: &Marks) -> bool {
        while let Ok(Some(report)) = self.next().await {
            match report {
                Report::Exited(exit, at) => reporter.send(Event::Exited(exit, at)),
                Report::Found(census) => reporter.send(Event::Found(census)),
                Report::Stopped(cause) => reporter.send(Event::Stop(cause)),
                Report::Emptied(usage, at) => {
                    marks.emptied.store(true, Ordering::SeqCst);
                    reporter.send(Event::Emptied(usage, at));
                    return true;
                }
                Report::Hello(_) | Report::Refused(_) => {}
            }
        }
        false
    }
}

#[derive(Default)]
struct Marks {
    /// A released keeper closes the link too. Taking that for its death would sweep the processes that were let go.
    released: AtomicBool,
    /// No process is left that could pause the keeper.
    emptied: AtomicBool,
}

/// A task in a keeper's hands. Dropping this closes the link, and the keeper stands in.
struct Kept {
    socket: Socket,
    way_back: Option<Box<WayBack>>,
    keeper: Option<ProcessId>,
    timeout: Option<u64>,
    /// Gets each order to stop as well, and acts on them if the keeper is killed.
    if_killed: Orders,
    marks: Arc<Marks>,
    _relay: Job,
}

impl Kept {
    fn go_back(&mut self) -> bool {
        let Some(WayBack { nursery, files, spare_files, until }) = self.way_back.take().map(|way| *way) else {
            return false;
        };
        let may_stay = self.marks.emptied.load(Ordering::SeqCst) && Instant::now() < until;
        // In this order: a keeper that has been told writes no exit record, and then no name of this task leads to it.
        let relieve = || {
            self.tell(Order::Stay);
            Spare { socket: self.socket.clone(), files: files.set_aside(spare_files).ok() }
        };
        may_stay && nursery.upgrade().is_some_and(|nursery| nursery.take_back(relieve))
    }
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
        self.marks.released.store(true, Ordering::SeqCst);
        if !self.go_back() {
            self.tell(Order::Release);
        }
    }

    fn entrust(&self) -> Entrust {
        // Weak, as the link must close when this is dropped.
        let socket = Arc::downgrade(&self.socket);
        Box::new(move |stream, spill| {
            let order = protocol::encode(&Order::Spill(stream));
            socket.upgrade().is_some_and(|socket| os::socket::send(&*socket, &order, &[spill]).is_ok())
        })
    }

    fn tell(&mut self, order: Order) {
        if matches!(order, Order::Timeout(secs) if self.timeout.replace(secs) == Some(secs)) {
            return;
        }
        // An order is far smaller than the socket's buffer, and the relay notices a keeper that is gone.
        let _ = os::socket::send(&*self.socket, &protocol::encode(&order), &[]);
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        wake(self.keeper.filter(|_| !self.marks.emptied.load(Ordering::SeqCst)));
    }
}
