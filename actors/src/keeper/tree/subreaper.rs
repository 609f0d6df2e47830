//! A tree under a subreaper. Whatever its processes do, they stay the keeper's descendants.

use std::collections::HashSet;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use super::interface::ProcessTree;
use crate::life::process::{Event, Exit, LeftoverProcesses};
use crate::model::{Moment, ProcessId, Signal, TaskConfig};
use crate::os::process::{self, Entry};
use crate::os::process_table::ProcessTable;
use crate::os::subreaper::Reaper;

/// Most trees are one process group and end at once, so other descendants are looked for only after this.
const GROUP_HEAD_START: Duration = Duration::from_millis(20);
const LONGEST_KILL_PAUSE: Duration = Duration::from_secs(1);

enum Stage {
    Running,
    /// The stop signal has been sent, and is never sent again, however often the supervisor changes.
    Terminating {
        /// When to send it to the descendants outside the command's group too.
        widen_at: Option<Instant>,
        kill_at: Instant,
    },
    Killing {
        sweep_at: Instant,
        pause: Duration,
    },
    Empty,
}

/// What is to be sent once the descendants are known.
#[derive(Clone, Copy, PartialEq)]
enum Sweep {
    TerminateOutsideGroup,
    /// The command has exited, so those that get this are counted.
    TerminateLeftovers,
    Signal(Signal),
}

pub struct SubreaperTree {
    reaper: Reaper,
    /// The command's pid, which is also its group's id.
    command: i32,
    command_reaped: bool,
    grace: Duration,
    stop_signals: [Signal; 2],
    stage: Stage,
    sweeps: Vec<Sweep>,
}

impl SubreaperTree {
    pub fn new(reaper: Reaper, command: Option<i32>, config: &TaskConfig) -> Self {
        let stage = if command.is_some() { Stage::Running } else { Stage::Empty };
        let (command, command_reaped) = (command.unwrap_or_default(), command.is_none());
        let (grace, stop_signals) = (config.grace, config.stop_signals());
        Self { reaper, command, command_reaped, grace, stop_signals, stage, sweeps: Vec::new() }
    }
}

impl ProcessTree for SubreaperTree {
    fn is_empty(&self) -> bool {
        matches!(self.stage, Stage::Empty)
    }

    /// "No children left" is the proof that the tree is gone.
    fn reap(&mut self) -> Vec<Event> {
        // A process that forks and exits in a loop outruns any scan. The group that its zombie still holds catches it.
        let kill_groups = matches!(self.stage, Stage::Killing { .. });
        let mut events = Vec::new();
        let any_left = self.reaper.reap(kill_groups, |pid, status| {
            if pid == self.command && !std::mem::replace(&mut self.command_reaped, true) {
                events.extend(Exit::of(status).map(|exit| Event::Exited(exit, Moment::now())));
            }
        });
        if !any_left && !matches!(std::mem::replace(&mut self.stage, Stage::Empty), Stage::Empty) {
            events.push(Event::Emptied(Some(self.reaper.usage()), Moment::now()));
        }
        events
    }

    fn terminate(&mut self) {
        let (Stage::Running, now) = (&self.stage, Instant::now()) else { return };
        let widen_at = (!self.command_reaped).then_some(now + GROUP_HEAD_START);
        self.stage = Stage::Terminating { widen_at, kill_at: now + self.grace };
        if self.command_reaped {
            self.sweeps.push(Sweep::TerminateLeftovers);
        } else {
            process::signal_group(self.command, &self.stop_signals);
        }
    }

    fn kill(&mut self) {
        if matches!(self.stage, Stage::Running | Stage::Terminating { .. }) {
            self.stage = Stage::Killing { sweep_at: Instant::now() + GROUP_HEAD_START, pause: GROUP_HEAD_START };
            self.signal(Signal::KILL);
        }
    }

    fn signal(&mut self, signal: Signal) {
        if self.command_reaped {
            self.sweeps.push(Sweep::Signal(signal));
        } else {
            process::signal_group(self.command, &[signal]);
        }
    }

    fn due(&self) -> Option<Instant> {
        match self.stage {
            Stage::Running | Stage::Empty => None,
            Stage::Terminating { widen_at, kill_at } => Some(widen_at.map_or(kill_at, |at| at.min(kill_at))),
            Stage::Killing { sweep_at, .. } => Some(sweep_at),
        }
    }

    fn tick(&mut self, now: Instant) {
        match self.stage {
            _ if self.due().is_none_or(|due| now < due) => {}
            Stage::Terminating { widen_at: Some(_), kill_at } => {
                self.sweeps.push(Sweep::TerminateOutsideGroup);
                self.stage = Stage::Terminating { widen_at: None, kill_at };
            }
            Stage::Killing { pause, .. } => {
                if !self.sweeps.contains(&Sweep::Signal(Signal::KILL)) {
                    self.sweeps.push(Sweep::Signal(Signal::KILL));
                }
                self.stage = Stage::Killing { sweep_at: now + pause, pause: LONGEST_KILL_PAUSE.min(pause * 2) };
            }
            _ => self.kill(),
        }
    }

    fn needs_sweep(&self) -> bool {
        !self.sweeps.is_empty() && !self.is_empty()
    }

    fn sweep(&mut self, listed: Option<Vec<ProcessId>>) -> Vec<Event> {
        let descendants: &Vec<_> = &match listed {
            // Looked up again, as some may have been reaped since the supervisor saw them.
            Some(listed) => listed.into_iter().filter_map(process::find).collect(),
            // If the table cannot be read now, the kill's next sweep tries again.
            None => scan_descendants(),
        };
        let mut leftovers = None;
        for sweep in std::mem::take(&mut self.sweeps) {
            match sweep {
                Sweep::TerminateOutsideGroup => signal_each_once(descendants, &self.stop_signals, Some(self.command)),
                Sweep::TerminateLeftovers => {
                    let living = descendants.iter().filter(|entry| entry.alive);
                    leftovers = Some(LeftoverProcesses::of(living.map(|entry| entry.program.as_str())));
                    signal_each_once(descendants, &self.stop_signals, None);
                }
                Sweep::Signal(signal) => signal_each_once(descendants, &[signal], None),
            }
        }
        Vec::from_iter(leftovers.map(Event::LeftoversFound))
    }

    fn scan(&mut self) -> Vec<ProcessId> {
        scan_descendants().iter().map(|entry| entry.id).collect()
    }
}

fn scan_descendants() -> Vec<Entry> {
    let table = ProcessTable::read().unwrap_or_default();
    let children = table.children_of(std::process::id().cast_signed());
    table.with_descendants(children).into_iter().cloned().collect()
}

fn signal_each_once(descendants: &[Entry], signals: &[Signal], skipped_group: Option<i32>) {
    let (own_pid, own_group) = (std::process::id().cast_signed(), nix::unistd::getpgrp().as_raw());
    let mut done_groups: HashSet<i32> = skipped_group.into_iter().chain([own_group]).collect();
    // A signal to a group also reaches a child that is being forked. A child of ours keeps its group's id from reuse.
    for child in descendants.iter().filter(|entry| entry.parent == own_pid) {
        if done_groups.insert(child.group) {
            process::signal_group(child.group, signals);
        }
    }
    let others = descendants.iter().filter(|entry| entry.alive && !done_groups.contains(&entry.group));
    others.for_each(|entry| process::signal(entry.id, signals));
}

impl AsFd for SubreaperTree {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reaper.as_fd()
    }
}
