//! One keeper's life: launch, obey a supervisor or stand in for it, and leave once the result is safe.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixListener;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, ppoll};

use super::files::Files;
use super::intake::{Footing, Link, identify};
use super::mirror::Mirror;
use super::protocol::{self, Charter, Order, Report, State};
use super::run::Run;
use super::stand_in::StandIn;
use super::tree::Tree;
use crate::folder::Folder;
use crate::launcher::command::{self, Spawned};
use crate::life::process::{Event, Facts};
use crate::model::{Cause, Leftovers, ProcessIdentity, Stream, Timestamp};
use crate::os::family;

/// How long past the deadline a supervisor that is still linked gets to act by itself.
const BACKSTOP: Duration = Duration::from_secs(2);
const SETTLED: Duration = Duration::from_millis(100);

enum Mode {
    /// A supervisor logs the output and decides. The keeper only takes notes.
    Linked(Link, Facts),
    Alone(StandIn),
}

pub struct Keeper {
    run: Run,
    mode: Mode,
    files: Files,
    listener: UnixListener,
    identity: ProcessIdentity,
    /// `None` once it has passed.
    timeout: Option<Duration>,
    handed_back: bool,
    mirror: Option<Mirror>,
    /// When to give back the memory that the launch took. A brief task is over before that.
    tidy_at: Option<Instant>,
}

impl Keeper {
    pub fn launch(Charter { launch, mirror, .. }: Charter, folder: &Folder, link: Link, footing: Footing) -> Self {
        let Footing { listener, reaper, mark, files, identity } = footing;
        let (command, outputs, console, facts) = match command::spawn(&launch) {
            Ok(Spawned { child, outputs, console }) => (Some(child.pid()), outputs, console, Facts::default()),
            Err(error) => (None, vec![], None, Facts::unlaunched(Cause::unspawned(&error))),
        };
        let (tree, config) = (Tree::new(reaper, command, launch.config.grace), launch.config);
        let title = || format!("taskward {}: {}", launch.task, launch.name);
        let run = Run {
            tree,
            outputs,
            spills: Vec::new(),
            console,
            folder: folder.clone(),
            task: launch.task.clone(),
            config,
            began: Instant::now(),
        };
        let mut keeper = Self {
            mirror: mirror
                .then(|| {
                    Mirror::start(&run.logs(), config.overflow, title()).inspect_err(|error| eprintln!("{error}")).ok()
                })
                .flatten(),
            run,
            mode: Mode::Linked(link, facts),
            files,
            listener,
            identity: ProcessIdentity { command: command.and_then(identify), ..identity },
            timeout: Some(Duration::from_secs(launch.timeout_secs)),
            handed_back: launch.handed_back,
            tidy_at: Some(Instant::now() + SETTLED),
        };
        // Lets a sweep prove the command's session, should this keeper be killed before the store knows of it.
        let _ = mark.write_all_at(&protocol::encode(&keeper.state()), 0);
        keeper.greet();
        keeper
    }

    fn state(&self) -> State {
        let facts = match &self.mode {
            Mode::Linked(_, facts) => facts,
            Mode::Alone(stand_in) => stand_in.facts(),
        };
        State {
            version: protocol::VERSION,
            facts: facts.clone(),
            identity: self.identity.clone(),
            running_for: self.run.began.elapsed(),
            has_line: false,
        }
    }

    fn greet(&mut self) {
        let line = self.run.console.as_mut().and_then(|console| console.connect().ok());
        let state = State { has_line: line.is_some(), ..self.state() };
        let descriptors: Vec<_> =
            self.run.outputs.iter().map(AsFd::as_fd).chain(line.iter().map(AsFd::as_fd)).collect();
        if let Mode::Linked(link, _) = &self.mode {
            link.send(&Report::Hello(Box::new(state)), &descriptors);
        }
    }

    /// Returns what the keeper goes on with, if it is to stay for another task.
    pub fn watch(mut self) -> Option<(Link, UnixListener)> {
        loop {
            match self.obey() {
                Some(Order::Stay) if self.run.tree.is_empty() => break,
                None if !self.leave_exit_record() => {}
                _ => {
                    self.leave();
                    return None;
                }
            }
            let [children, peer, console, stdout, stderr] = self.sleep();
            self.run.news(!children.is_empty(), !console.is_empty()).into_iter().for_each(|event| self.observe(event));
            for (stream, seen) in [(Stream::Stdout, stdout), (Stream::Stderr, stderr)] {
                if let (Mode::Alone(stand_in), false) = (&mut self.mode, seen.is_empty()) {
                    stand_in.pump(&mut self.run, stream, seen.contains(PollFlags::POLLHUP));
                }
            }
            // Orders first: one may have moved the deadline.
            if peer.is_empty() { self.keep_time() } else { self.hear_peer() }
        }
        if let Mode::Linked(link, _) = self.mode { Some((link, self.listener)) } else { None }
    }

    /// Sleeps until something happens to the children, to the link or listener, to the console, or to an output.
    fn sleep(&self) -> [PollFlags; 5] {
        let (peer, [stdout, stderr], timer) = match &self.mode {
            Mode::Linked(link, _) => (link.socket.as_fd(), [None; 2], None),
            Mode::Alone(stand_in) => {
                let outputs = [Stream::Stdout, Stream::Stderr].map(|stream| stand_in.output(&self.run, stream));
                (self.listener.as_fd(), outputs, stand_in.due())
            }
        };
        let sources =
            [Some(self.run.tree.as_fd()), Some(peer), self.run.console.as_ref().map(AsFd::as_fd), stdout, stderr];
        let mut watched: Vec<_> = sources.iter().flatten().map(|&fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        let due = [timer, self.tidy_at, self.deadline(), self.run.tree.due()].into_iter().flatten().min();
        let _ = ppoll(&mut watched, due.map(|due| due.saturating_duration_since(Instant::now()).into()), None);
        let mut seen = watched.iter().map(PollFd::revents);
        sources.map(|source| source.and_then(|_| seen.next()?).unwrap_or(PollFlags::empty()))
    }

    fn deadline(&self) -> Option<Instant> {
        let slack = if matches!(self.mode, Mode::Linked(..)) { BACKSTOP } else { Duration::ZERO };
        Some(self.run.began + self.timeout? + slack)
    }

    fn keep_time(&mut self) {
        let now = Instant::now();
        self.run.tree.tick(now);
        if self.tidy_at.take_if(|due| *due <= now).is_some() {
            family::give_back_memory();
        }
        if let Mode::Alone(stand_in) = &mut self.mode {
            stand_in.keep_time(&mut self.run, now);
        }
        if self.deadline().is_some_and(|deadline| deadline <= now)
            && let Some(timeout) = self.timeout.take()
        {
            self.observe(Event::Stop(Cause::timed_out(timeout, self.run.began.elapsed().saturating_sub(timeout))));
        }
    }

    fn observe(&mut self, event: Event) {
        let (link, facts) = match &mut self.mode {
            Mode::Alone(stand_in) => return stand_in.on(&mut self.run, event),
            Mode::Linked(link, facts) => (link, facts),
        };
        match event {
            Event::Exited(exit, at) => {
                (facts.exit, facts.exited_at) = (Some(exit), Some(at));
                link.send(&Report::Exited(exit, at), &[]);
            }
            Event::Emptied(usage, at) => {
                (facts.usage, facts.emptied_at) = (usage, Some(at));
                link.send(&Report::Emptied(usage, at), &[]);
            }
            Event::Found(census) => {
                facts.found(census.clone());
                link.send(&Report::Found(census), &[]);
            }
            Event::Stop(cause) if facts.emptied_at.is_none() => {
                let waits = self.run.config.leftovers;
                if facts.cause.is_none() && (facts.exit.is_none() || waits == Leftovers::Wait) {
                    facts.cause = Some(cause.clone());
                    link.send(&Report::Stopped(cause), &[]);
                }
                if facts.cause.is_some() || waits != Leftovers::Leave {
                    self.terminate();
                }
            }
            _ => {}
        }
    }

    fn terminate(&mut self) {
        if let Some(census) = self.run.tree.terminate() {
            self.observe(Event::Found(census));
        }
    }

    /// Reads from the supervisor, or lets a new one in.
    fn hear_peer(&mut self) {
        match &mut self.mode {
            Mode::Linked(link, facts) => {
                if !link.inbound.fill(&link.socket).unwrap_or(false) {
                    self.mode = Mode::Alone(StandIn::begin(&mut self.run, std::mem::take(facts)));
                    if !(self.handed_back && self.run.config.survive) {
                        self.observe(Event::Stop(Cause::orphaned(self.handed_back)));
                    }
                }
            }
            Mode::Alone(stand_in) => {
                if let Ok((socket, _)) = self.listener.accept() {
                    self.mode = Mode::Linked(Link::new(socket), stand_in.facts().clone());
                    self.greet();
                }
            }
        }
    }

    /// Carries out the orders that have arrived. Returns the one which says that the result is stored.
    fn obey(&mut self) -> Option<Order> {
        while let Mode::Linked(link, facts) = &mut self.mode
            && let Some(order) = link.inbound.next()
        {
            match order {
                Order::Cause(cause) => facts.cause = Some(cause),
                Order::CutLog(loss) => facts.lose_capture(loss),
                Order::Spill(stream) => {
                    self.run.spills.extend(link.inbound.take_first_descriptor().map(|pipe| (stream, pipe)))
                }
                Order::HandedBack => self.handed_back = true,
                Order::Timeout(secs) => self.timeout = Some(Duration::from_secs(secs)),
                Order::Terminate => self.terminate(),
                Order::Kill => self.run.tree.kill(),
                Order::Signal(signal) => self.run.tree.signal(signal),
                Order::Release | Order::Stay => return Some(order),
            }
        }
        None
    }

    /// Returns true once the result is on disk. If it cannot be written, the keeper holds it for a supervisor.
    fn leave_exit_record(&self) -> bool {
        if !matches!(&self.mode, Mode::Alone(stand_in) if stand_in.is_over()) {
            return false;
        }
        let mut state = self.state();
        state.facts.emptied_at.get_or_insert_with(Timestamp::now);
        self.run.logs().iter().for_each(|log| drop(File::open(log).and_then(|log| log.sync_data())));
        // With its folder gone, no supervisor will ever ask.
        self.files.write_exit_record(&state).map_or_else(|error| error.kind() == io::ErrorKind::NotFound, |()| true)
    }

    fn leave(self) {
        let Self { run, mode, listener, mirror, .. } = self;
        drop((mode, listener));
        let _ = mirror.map(|mirror| mirror.catch_up());
        run.see_out();
    }
}
