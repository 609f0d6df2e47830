//! The keeper's hold on the command and all its descendants. They are all its children or theirs, whatever they do.

use std::collections::HashSet;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use crate::life::process::{Census, Event, Exit};
use crate::model::{Signal, Timestamp};
use crate::os::family::Reaper;
use crate::os::process::{self, Entry};

/// Most trees are one process group and go at once, so the process table is read only if this passes.
const GROUP_HEAD_START: Duration = Duration::from_millis(20);
const LONGEST_KILL_PAUSE: Duration = Duration::from_secs(1);
const ASK: &[Signal] = &[Signal::TERM, Signal::CONT];

enum Stage {
    Running,
    /// SIGTERM has been sent, and is never sent again, however often the supervisor changes.
    Asked {
        widen_at: Option<Instant>,
        kill_at: Instant,
    },
    Killing {
        sweep_at: Instant,
        pause: Duration,
    },
    Empty,
}

pub struct Tree {
    reaper: Reaper,
    /// The command's pid, which is also its group's id.
    command: i32,
    command_reaped: bool,
    grace: Duration,
    stage: Stage,
}

impl Tree {
    pub fn new(reaper: Reaper, command: Option<i32>, grace: Duration) -> Self {
        let stage = if command.is_some() { Stage::Running } else { Stage::Empty };
        Self { reaper, command: command.unwrap_or_default(), command_reaped: command.is_none(), grace, stage }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self.stage, Stage::Empty)
    }

    /// Collects the children that have ended. "No children left" is the proof that the tree is gone.
    pub fn reap(&mut self) -> Vec<Event> {
        // A process that forks and exits in a loop is caught by the group that its zombie still holds.
        if matches!(self.stage, Stage::Killing { pause, .. } if pause > GROUP_HEAD_START) {
            self.signal_all(&[Signal::KILL], None);
        }
        let mut events = Vec::new();
        let any_left = self.reaper.reap(|pid, status| {
            if pid == self.command && !std::mem::replace(&mut self.command_reaped, true) {
                events.extend(Exit::of(status).map(|exit| Event::Exited(exit, Timestamp::now())));
            }
        });
        if !any_left && !matches!(std::mem::replace(&mut self.stage, Stage::Empty), Stage::Empty) {
            events.push(Event::Emptied(Some(self.reaper.usage()), Timestamp::now()));
        }
        events
    }

    /// Begins the stop, and returns the processes that had outlived the command.
    pub fn terminate(&mut self) -> Option<Census> {
        let (Stage::Running, now) = (&self.stage, Instant::now()) else { return None };
        let widen_at = (!self.command_reaped).then_some(now + GROUP_HEAD_START);
        self.stage = Stage::Asked { widen_at, kill_at: now + self.grace };
        if !self.command_reaped {
            process::signal_group(self.command, ASK);
            return None;
        }
        Some(Census::of(self.signal_all(ASK, None).iter().map(|entry| entry.program.as_str())))
    }

    pub fn kill(&mut self) {
        if matches!(self.stage, Stage::Running | Stage::Asked { .. }) {
            self.stage = Stage::Killing { sweep_at: Instant::now() + GROUP_HEAD_START, pause: GROUP_HEAD_START };
            self.signal(Signal::KILL);
        }
    }

    /// Signals the command's group, or all that is left once the command is gone.
    pub fn signal(&self, signal: Signal) {
        if !self.command_reaped {
            process::signal_group(self.command, &[signal]);
        } else if !self.is_empty() {
            self.signal_all(&[signal], None);
        }
    }

    /// When [`Self::tick`] next has something to do.
    pub fn due(&self) -> Option<Instant> {
        match self.stage {
            Stage::Running | Stage::Empty => None,
            Stage::Asked { widen_at, kill_at } => Some(widen_at.map_or(kill_at, |at| at.min(kill_at))),
            Stage::Killing { sweep_at, .. } => Some(sweep_at),
        }
    }

    pub fn tick(&mut self, now: Instant) {
        match self.stage {
            _ if self.due().is_none_or(|due| now < due) => {}
            Stage::Asked { widen_at: Some(_), kill_at } => {
                self.signal_all(ASK, Some(self.command));
                self.stage = Stage::Asked { widen_at: None, kill_at };
            }
            Stage::Killing { pause, .. } => {
                self.signal_all(&[Signal::KILL], None);
                self.stage =
                    Stage::Killing { sweep_at: Instant::now() + pause, pause: LONGEST_KILL_PAUSE.min(pause * 2) };
            }
            _ => self.kill(),
        }
    }

    /// Signals each descendant once, but for those in the group `done`. Returns the living ones.
    fn signal_all(&self, signals: &[Signal], done: Option<i32>) -> Vec<Entry> {
        let own_pid = std::process::id().cast_signed();
        let own_group = nix::unistd::getpgrp().as_raw();
        let mut groups: HashSet<i32> = done.into_iter().chain([own_group]).collect();
        // A signal to a group also reaches a child that is being forked. A child of ours keeps its group's id from reuse.
        let mut signal_childs_group = |entry: &Entry| {
            if entry.parent == own_pid && groups.insert(entry.group) {
                process::signal_group(entry.group, signals);
            }
        };
        // A kill strikes on sight, to outrun a fork loop. Any other signal waits, so that all who get it are counted.
        // If the table cannot be read now, the kill's next sweep tries again.
        let on_sight = signals == [Signal::KILL];
        let table = process::scan(|entry| {
            if on_sight {
                signal_childs_group(entry)
            }
        })
        .unwrap_or_default();
        let mut descendants = process::with_descendants(table, |entry| entry.parent == own_pid);
        descendants.iter().for_each(signal_childs_group);
        descendants.retain(|entry| entry.alive);
        let others = descendants.iter().filter(|entry| !groups.contains(&entry.group));
        others.for_each(|entry| process::signal(entry.id, signals));
        descendants
    }
}

impl AsFd for Tree {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reaper.as_fd()
    }
}
