//! One keeper's life: launch the command, follow a supervisor's orders or run detached, and exit once the result is safe.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};

use super::detached::DetachedMode;
use super::files::KeeperFiles;
use super::link::SupervisorLink;
use super::mirror::Mirror;
use super::protocol::{self, KeeperReport, KeeperState, LaunchSpec, Order};
use super::running_command::RunningCommand;
use super::setup::{KeeperSetup, identify};
use crate::command::{self, Spawned};
use crate::input::InputServer;
use crate::life::process::{Event, Facts};
use crate::model::{Cause, Leftovers, Moment, ProcessId, ProcessIdentity, Stream};
use crate::os::{family, pipe, process};
use crate::{json_lines, log};

/// How long past the deadline a supervisor that is still linked gets to act by itself.
const BACKSTOP: Duration = Duration::from_secs(2);
/// When to give back the memory that the launch took. A brief task is over before that.
const TRIM_MEMORY_AFTER: Duration = Duration::from_millis(100);
/// On macOS, `poll` takes no time much above 24 days.
const LONGEST_SLEEP: Duration = Duration::from_hours(20 * 24);
const STREAMS: [Stream; 2] = [Stream::Stdout, Stream::Stderr];

enum Mode {
    /// A supervisor logs the output and decides. The keeper only notes what happens.
    Linked {
        link: SupervisorLink,
        facts: Facts,
        /// The outputs that the supervisor has asked to hear about.
        watched: Vec<Stream>,
    },
    Detached(DetachedMode),
}

struct Keeper {
    command: RunningCommand,
    mode: Mode,
    files: KeeperFiles,
    listener: UnixListener,
    identity: ProcessIdentity,
    /// `None` once it has passed.
    timeout: Option<Duration>,
    handed_back: bool,
    mirror: Option<Mirror>,
    trim_memory_at: Option<Instant>,
    /// When to scan the process table, unless a supervisor has listed the descendants by then.
    scan_at: Option<Instant>,
}

/// Runs a keeper to its end. It launches nothing unless a whole launch spec arrives.
pub fn run_keeper(socket: UnixStream) {
    let mut link = SupervisorLink::new(socket);
    let Some((spec, listener)) = link.receive_spec() else { return };
    match KeeperSetup::new(&spec, listener) {
        Ok(setup) => Keeper::launch(spec, setup, link).run(),
        Err(error) => link.send(&KeeperReport::Refused(format!("its keeper could not set itself up: {error}")), &[]),
    }
}

impl Keeper {
    fn launch(LaunchSpec { launch, mirror, .. }: LaunchSpec, setup: KeeperSetup, link: SupervisorLink) -> Self {
        let KeeperSetup { folder, files, listener, parenthood, mark, identity } = setup;
        // A supervisor cancels a launch that hangs here by killing the keeper and its child.
        let (pid, outputs, input, facts) = match command::spawn(&launch, &AtomicBool::new(false)) {
            Ok(Spawned { child, outputs, input }) => (Some(child.pid()), outputs, input, Facts::default()),
            Err(error) => (None, vec![], None, Facts::unlaunched(Cause::unspawned(&error))),
        };
        let identity = ProcessIdentity { command: pid.and_then(identify), ..identity };
        let (tree, config) = (parenthood.into_tree(&launch, pid, identity.command), launch.config);
        let command =
            RunningCommand { tree, outputs, input, folder, task: launch.task.clone(), config, began: Instant::now() };
        let start_mirror = || {
            let title = format!("taskward {}: {}", launch.task, launch.name);
            Mirror::start(&command.logs(), config.overflow, title).inspect_err(|error| eprintln!("{error}")).ok()
        };
        let mut keeper = Self {
            mirror: mirror.then(start_mirror).flatten(),
            command,
            mode: Mode::Linked { link, facts, watched: Vec::new() },
            files,
            listener,
            identity,
            timeout: Some(Duration::from_secs(launch.timeout_secs)),
            handed_back: launch.handed_back,
            trim_memory_at: Some(Instant::now() + TRIM_MEMORY_AFTER),
            scan_at: None,
        };
        // Lets a sweep prove the command's session, should this keeper be killed before the store knows of it.
        let _ = mark.write_all_at(&json_lines::encode(&keeper.state()), 0);
        keeper.send_hello();
        keeper
    }

    fn state(&self) -> KeeperState {
        let facts = match &self.mode {
            Mode::Linked { facts, .. } => facts,
            Mode::Detached(detached) => detached.facts(),
        };
        KeeperState {
            version: protocol::VERSION,
            facts: facts.clone(),
            identity: self.identity.clone(),
            running_for: self.command.began.elapsed(),
            has_input: false,
            lendable_outputs: Some(self.command.outputs.len()),
            stdin_pipe: self.command.input.as_ref().and_then(InputServer::open_pipe),
            logs_on_order: true,
        }
    }

    fn send_hello(&mut self) {
        let input = self.command.input.as_mut().and_then(|input| input.connect().ok());
        let state = KeeperState { has_input: input.is_some(), ..self.state() };
        let descriptors: Vec<_> =
            self.command.outputs.iter().map(AsFd::as_fd).chain(input.iter().map(AsFd::as_fd)).collect();
        if let Mode::Linked { link, .. } = &mut self.mode {
            link.send(&KeeperReport::Hello(Box::new(state)), &descriptors);
            input.into_iter().for_each(|sent| link.in_transit.hold(sent));
        }
    }

    fn run(mut self) {
        while !self.carry_out_orders() && !self.write_exit_record() {
            self.plan_scan();
            let [children, peer, input, stdout, stderr] = self.sleep();
            // Outputs first, so that the supervisor knows of their end when it learns that the processes are gone.
            STREAMS.into_iter().zip([stdout, stderr]).for_each(|(stream, seen)| self.handle_output(stream, seen));
            let events = self.command.collect_events(!children.is_empty(), !input.is_empty());
            events.into_iter().for_each(|event| self.handle_event(event));
            // Orders before timers: one may have moved the deadline.
            if peer.is_empty() { self.handle_timers() } else { self.handle_peer() }
        }
        let Self { command, mode, listener, mirror, .. } = self;
        drop((mode, listener));
        let _ = mirror.map(|mirror| mirror.catch_up());
        command.discard_output_of_leftovers();
    }

    /// Sleeps until something happens to the children, to the link or listener, to the input server, or to an output.
    fn sleep(&self) -> [PollFlags; 5] {
        let (peer, streams, timer) = match &self.mode {
            Mode::Linked { link, watched, .. } => (link.as_fd(), &watched[..], None),
            Mode::Detached(detached) => (self.listener.as_fd(), detached.open_streams(), detached.due()),
        };
        let [stdout, stderr] = STREAMS.map(|stream| self.command.output(stream).filter(|_| streams.contains(&stream)));
        let (tree, input) = (&self.command.tree, self.command.input.as_ref());
        let sources = [Some(tree.as_fd()), Some(peer), input.map(AsFd::as_fd), stdout, stderr];
        let watch = |&descriptor| PollFd::from_borrowed_fd(descriptor, PollFlags::IN);
        let mut polled: Vec<_> = sources.iter().flatten().map(watch).collect();
        let due = [timer, self.trim_memory_at, self.scan_at, self.deadline(), tree.due()].into_iter().flatten().min();
        let wait = due.and_then(|due| due.saturating_duration_since(Instant::now()).min(LONGEST_SLEEP).try_into().ok());
        let _ = poll(&mut polled, wait.as_ref());
        let mut seen = polled.iter().map(PollFd::revents);
        sources.map(|source| source.and_then(|_| seen.next()).unwrap_or(PollFlags::empty()))
    }

    fn deadline(&self) -> Option<Instant> {
        let slack = if matches!(self.mode, Mode::Linked { .. }) { BACKSTOP } else { Duration::ZERO };
        Some(self.command.began + self.timeout? + slack)
    }

    fn handle_output(&mut self, stream: Stream, seen: PollFlags) {
        match &mut self.mode {
            _ if seen.is_empty() => {}
            Mode::Detached(detached) => detached.pump(&mut self.command, stream, seen.contains(PollFlags::HUP)),
            Mode::Linked { link, watched, .. } => {
                watched.retain(|&other| other != stream);
                // To macOS, a pipe that has ended is readable too.
                let is_filled = |output| pipe::pending(output).is_ok_and(|waiting| waiting > 0);
                let has_output = !seen.contains(PollFlags::HUP) || self.command.output(stream).is_some_and(is_filled);
                let report = if has_output { KeeperReport::OutputWaiting } else { KeeperReport::OutputEnded };
                link.send(&report(stream), &[]);
            }
        }
    }

    fn handle_timers(&mut self) {
        let now = Instant::now();
        if self.scan_at.is_some_and(|due| due <= now) {
            self.sweep(None);
        }
        self.command.tree.tick(now);
        if self.trim_memory_at.take_if(|due| *due <= now).is_some() {
            family::give_back_memory();
        }
        if let Mode::Detached(detached) = &mut self.mode {
            detached.handle_timers(&mut self.command, now);
        }
        if self.deadline().is_some_and(|deadline| deadline <= now)
            && let Some(timeout) = self.timeout.take()
        {
            let late = self.command.began.elapsed().saturating_sub(timeout);
            self.handle_event(Event::Stop(Cause::timed_out(timeout, late)));
        }
    }

    fn handle_event(&mut self, event: Event) {
        let (link, facts) = match &mut self.mode {
            Mode::Detached(detached) => return detached.on(&mut self.command, event),
            Mode::Linked { link, facts, .. } => (link, facts),
        };
        match event {
            Event::Exited(exit, at) => {
                facts.note_exit(exit, at);
                link.send_timed(&KeeperReport::Exited(exit, at.wall), at);
            }
            Event::Emptied(usage, at) => {
                facts.note_emptied(usage, at);
                link.send_timed(&KeeperReport::Emptied(usage, at.wall), at);
            }
            Event::LeftoversFound(leftovers) => {
                facts.note_leftovers(leftovers.clone());
                link.send(&KeeperReport::LeftoversFound(leftovers), &[]);
            }
            Event::Stop(cause) if facts.emptied_at.is_none() => {
                let leftovers = self.command.config.leftovers;
                if facts.cause.is_none() && (facts.exit.is_none() || leftovers == Leftovers::Wait) {
                    facts.cause = Some(cause.clone());
                    link.send(&KeeperReport::Stopped(cause), &[]);
                }
                if facts.cause.is_some() || leftovers != Leftovers::Leave {
                    self.command.tree.terminate();
                }
            }
            _ => {}
        }
    }

    /// Gets a list of descendants under way, if the tree needs one.
    ///
    /// If thousands of keepers each scanned the process table, a stop of them all would take quadratic time. So a
    /// keeper asks its supervisor, and scans only if no answer comes. With no supervisor it gives its process group
    /// time to end first. Both waits grow with the size of the table.
    fn plan_scan(&mut self) {
        if !self.command.tree.needs_sweep() {
            self.scan_at = None;
        } else if self.scan_at.is_none() {
            let wait = if let Mode::Linked { link, .. } = &self.mode {
                link.send(&KeeperReport::ListDescendants, &[]);
                Duration::from_secs(1) + Duration::from_millis(1) * process::table_size()
            } else {
                Duration::from_micros(100) * process::table_size()
            };
            self.scan_at = Some(Instant::now() + wait);
        }
    }

    /// Signals the descendants that a supervisor has `listed`, or else those that a scan finds.
    fn sweep(&mut self, listed: Option<Vec<ProcessId>>) {
        self.scan_at = None;
        let events = self.command.tree.sweep(listed);
        self.command.pass_through_input(events, false).into_iter().for_each(|event| self.handle_event(event));
    }

    /// Reads from the supervisor, or accepts a new one.
    fn handle_peer(&mut self) {
        match &mut self.mode {
            Mode::Linked { link, facts, .. } => {
                if !link.receive() {
                    self.mode = Mode::Detached(DetachedMode::begin(&mut self.command, std::mem::take(facts)));
                    self.scan_at = None;
                    if !(self.handed_back && self.command.config.survive) {
                        self.handle_event(Event::Stop(Cause::orphaned(self.handed_back)));
                    }
                }
            }
            Mode::Detached(detached) => {
                if let Ok((socket, _)) = self.listener.accept() {
                    // On macOS it takes after the listener.
                    let _ = socket.set_nonblocking(false);
                    let (link, facts) = (SupervisorLink::new(socket), detached.facts().clone());
                    (self.mode, self.scan_at) = (Mode::Linked { link, facts, watched: Vec::new() }, None);
                    self.send_hello();
                }
            }
        }
    }

    /// Carries out the orders that have arrived. Returns true if one says that the result is stored.
    fn carry_out_orders(&mut self) -> bool {
        while let Mode::Linked { link, facts, watched } = &mut self.mode
            && let Some(order) = link.next_order()
        {
            match order {
                Order::Cause(cause) => facts.cause = Some(cause),
                Order::CutLog(loss) => facts.lose_capture(loss),
                Order::HandedBack => self.handed_back = true,
                Order::Timeout(secs) => self.timeout = Some(Duration::from_secs(secs)),
                Order::Terminate => self.command.tree.terminate(),
                Order::Kill => self.command.tree.kill(),
                Order::Signal(signal) => self.command.tree.signal(signal),
                Order::Descendants(listed) if self.scan_at.is_some() => self.sweep(listed),
                Order::Descendants(_) => {}
                Order::WatchOutput(stream) => watched.push(stream),
                Order::LendOutput(stream) => {
                    link.send(&KeeperReport::OutputPipe(stream), self.command.output(stream).as_slice());
                }
                Order::Log { stream, position, most } => {
                    link.send(&KeeperReport::Logged(self.command.log(stream, position, most).map_err(log::fault)), &[]);
                }
                Order::Release => return true,
            }
        }
        false
    }

    /// Returns true once the result is on disk. If it cannot be written, the keeper holds it for a supervisor.
    fn write_exit_record(&self) -> bool {
        if !matches!(&self.mode, Mode::Detached(detached) if detached.is_over()) {
            return false;
        }
        let mut state = self.state();
        if state.facts.emptied_at.is_none() {
            state.facts.note_emptied(None, Moment::now());
        }
        self.command.logs().iter().for_each(|log| drop(File::open(log).and_then(|log| log.sync_data())));
        // With its folder gone, no supervisor will ever ask.
        self.files.write_exit_record(&state).map_or_else(|error| error.kind() == io::ErrorKind::NotFound, |()| true)
    }
}
