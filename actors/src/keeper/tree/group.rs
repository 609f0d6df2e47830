//! A tree whose orphans go to init. Its processes are found by session, descent and the task's id.
//!
//! The command stays a zombie until the tree is empty, so the ids of its group and its session cannot pass to a
//! stranger. Nothing tells of the other processes' ends, so once the command has exited the tree is scanned for them.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use super::interface::ProcessTree;
use crate::life::process::{Event, Exit, LeftoverProcesses};
use crate::membership::Membership;
use crate::model::{Launch, Moment, ProcessId, Signal};
use crate::os::only_child::{self, ChildSignals};
use crate::os::process::{self, Entry};
use crate::os::process_table::ProcessTable;

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Running,
    Terminating { kill_at: Instant },
    Killing,
    Empty,
}

pub struct GroupTree {
    signals: ChildSignals,
    membership: Membership,
    /// The command's pid, which is also its group's id.
    command: i32,
    command_exited: bool,
    grace: Duration,
    stop_signals: [Signal; 2],
    stage: Stage,
    /// These wait for a list. Sent before it, they would orphan processes that only their parent proves the task's.
    unsent: Vec<Signal>,
    /// Whether the next list is of the processes that have outlived the command.
    counts_leftovers: bool,
    needs_list: bool,
    next_list_at: Option<Instant>,
    pause: Duration,
    last_list_was_empty: bool,
}

impl GroupTree {
    pub fn new(signals: ChildSignals, launch: &Launch, pid: Option<i32>, command: Option<ProcessId>) -> Self {
        Self {
            signals,
            membership: Membership::new(&launch.task, command),
            command: pid.unwrap_or_default(),
            command_exited: pid.is_none(),
            grace: launch.config.grace,
            stop_signals: launch.config.stop_signals(),
            stage: if pid.is_some() { Stage::Running } else { Stage::Empty },
            unsent: Vec::new(),
            counts_leftovers: false,
            needs_list: false,
            next_list_at: None,
            pause: FIRST_PAUSE,
            last_list_was_empty: false,
        }
    }

    fn ask_for_list(&mut self) {
        (self.needs_list, self.pause) = (true, FIRST_PAUSE);
    }

    /// Adds a supervisor's list to the members that are known, or else scans. Returns whether none was found.
    fn update_members(&mut self, listed: Option<Vec<ProcessId>>) -> bool {
        let Some(listed) = listed else {
            return ProcessTable::read_with_task_ids().is_ok_and(|table| self.membership.find_in(&table).is_empty());
        };
        let known = &mut self.membership.known;
        known.retain(|id| !listed.contains(id) && process::find(*id).is_some_and(|entry| entry.alive));
        known.extend(listed);
        known.is_empty()
    }

    fn send(&self, members: &[Entry], signals: &[Signal]) {
        process::signal_group(self.command, signals);
        let outside_group = members.iter().filter(|entry| entry.group != self.command);
        outside_group.for_each(|entry| process::signal(entry.id, signals));
    }
}

impl ProcessTree for GroupTree {
    fn is_empty(&self) -> bool {
        self.stage == Stage::Empty
    }

    fn reap(&mut self) -> Vec<Event> {
        let Some(status) = self.signals.exit_of(self.command).filter(|_| !self.command_exited) else { return vec![] };
        self.command_exited = true;
        self.ask_for_list();
        Vec::from_iter(Exit::of(status).map(|exit| Event::Exited(exit, Moment::now())))
    }

    fn terminate(&mut self) {
        if self.stage == Stage::Running {
            self.stage = Stage::Terminating { kill_at: Instant::now() + self.grace };
            self.unsent.extend(self.stop_signals);
            self.counts_leftovers = self.command_exited;
            self.ask_for_list();
        }
    }

    fn kill(&mut self) {
        if matches!(self.stage, Stage::Running | Stage::Terminating { .. }) {
            self.stage = Stage::Killing;
            self.ask_for_list();
        }
    }

    fn signal(&mut self, signal: Signal) {
        if self.command_exited {
            self.unsent.push(signal);
            self.ask_for_list();
        } else {
            process::signal_group(self.command, &[signal]);
        }
    }

    fn due(&self) -> Option<Instant> {
        let kill_at = if let Stage::Terminating { kill_at } = self.stage { Some(kill_at) } else { None };
        kill_at.into_iter().chain(self.next_list_at).min()
    }

    fn tick(&mut self, now: Instant) {
        self.needs_list |= self.next_list_at.take_if(|due| *due <= now).is_some();
        if matches!(self.stage, Stage::Terminating { kill_at } if kill_at <= now) {
            self.kill();
        }
    }

    fn needs_sweep(&self) -> bool {
        self.needs_list && !self.is_empty()
    }

    fn sweep(&mut self, listed: Option<Vec<ProcessId>>) -> Vec<Event> {
        let is_empty = self.update_members(listed) && self.command_exited;
        let members = self.membership.known.iter().filter_map(|&id| process::find(id));
        let members: Vec<_> = members.filter(|entry| entry.alive).collect();
        let mut signals = std::mem::take(&mut self.unsent);
        signals.extend((self.stage == Stage::Killing).then_some(Signal::KILL));
        self.send(&members, &signals);

        let mut events = Vec::new();
        if std::mem::take(&mut self.counts_leftovers) {
            events.push(Event::LeftoversFound(LeftoverProcesses::of(members.iter().map(|entry| &*entry.program))));
        }
        // A process that forks and exits during a scan can be missed, with its child. So it takes two empty lists.
        let is_confirmed = std::mem::replace(&mut self.last_list_was_empty, is_empty) && is_empty;
        (self.needs_list, self.next_list_at) = (is_empty, None);
        if is_confirmed {
            // What both scans have missed in the command's group must not run on after a stop.
            if self.stage != Stage::Running {
                process::signal_group(self.command, &[Signal::KILL]);
            }
            self.stage = Stage::Empty;
            events.push(Event::Emptied(only_child::reap(self.command), Moment::now()));
        } else if !is_empty && (self.command_exited || self.stage == Stage::Killing) {
            self.next_list_at = Some(Instant::now() + self.pause);
            self.pause = LONGEST_PAUSE.min(self.pause * 2);
        }
        events
    }

    fn scan(&mut self) -> Vec<ProcessId> {
        ProcessTable::read_with_task_ids().map(|table| self.membership.ids_in(&table)).unwrap_or_default()
    }
}

impl AsFd for GroupTree {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.signals.as_fd()
    }
}
