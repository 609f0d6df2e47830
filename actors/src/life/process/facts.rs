//! What is known of a run, and the one result that follows from it.

use std::os::unix::process::ExitStatusExt;

use serde::{Deserialize, Serialize};

use crate::model::{Cause, CauseKind, Moment, MonotonicTime, Signal, Status, Task, Timestamp, Usage, text};

const MAX_REASON_CHARS: usize = 500;
const MAX_LEFTOVER_PROGRAMS: usize = 10;

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    /// It exited with this code.
    Code(i32),
    /// This signal ended it.
    Signal(Signal),
}

impl Exit {
    /// The ending in a status from the standard library. `None` for one that is no ending, such as a pause.
    pub fn of(status: std::process::ExitStatus) -> Option<Self> {
        status.code().map(Self::Code).or_else(|| status.signal().and_then(Signal::from_number).map(Self::Signal))
    }
}

/// The processes that a stop found.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LeftoverProcesses {
    pub processes: u32,
    pub programs: Vec<String>,
}

impl LeftoverProcesses {
    pub fn of<'a>(programs: impl IntoIterator<Item = &'a str>) -> Self {
        let mut leftovers = Self::default();
        for program in programs {
            leftovers.processes += 1;
            let program = text::one_line(program, 64);
            if leftovers.programs.len() < MAX_LEFTOVER_PROGRAMS && !leftovers.programs.contains(&program) {
                leftovers.programs.push(program);
            }
        }
        leftovers
    }
}

/// Part of the keeper's protocol and of the exit record: add fields with defaults only.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    /// The first reason to stop that came before the result was decided.
    pub cause: Option<Cause>,
    pub exit: Option<Exit>,
    pub exited_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exited_at_monotonic: Option<MonotonicTime>,
    /// When the last of its processes was seen to be gone.
    pub emptied_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub emptied_at_monotonic: Option<MonotonicTime>,
    /// Why the log ends early. No byte is logged after this is set.
    pub lost_capture: Option<Cause>,
    pub leftovers: LeftoverProcesses,
    pub usage: Option<Usage>,
    /// Set when the wait for its processes to go was given up.
    pub unkillable: bool,
}

impl Facts {
    /// A run that is over with no process ever started.
    pub fn unlaunched(cause: Cause) -> Self {
        let (emptied_at, emptied_at_monotonic) = (Some(cause.at), cause.at_monotonic);
        Self { emptied_at, emptied_at_monotonic, cause: Some(cause), ..Self::default() }
    }

    /// A run that nobody has watched for a while, so that its exit and some of its output are unknown.
    pub fn lost(loss: Cause) -> Self {
        let mut facts = Self::default();
        facts.lose_capture(loss);
        facts
    }

    pub fn note_exit(&mut self, exit: Exit, at: Moment) {
        (self.exit, self.exited_at, self.exited_at_monotonic) = (Some(exit), Some(at.wall), at.monotonic);
    }

    pub fn note_emptied(&mut self, usage: Option<Usage>, at: Moment) {
        (self.usage, self.emptied_at, self.emptied_at_monotonic) = (usage, Some(at.wall), at.monotonic);
    }

    pub fn exited(&self) -> Option<Moment> {
        self.exited_at.map(|wall| Moment { wall, monotonic: self.exited_at_monotonic })
    }

    pub fn emptied(&self) -> Option<Moment> {
        self.emptied_at.map(|wall| Moment { wall, monotonic: self.emptied_at_monotonic })
    }

    /// For facts of an earlier boot, whose monotonic times cannot be compared with those of this one.
    pub fn forget_monotonic_times(&mut self) {
        (self.exited_at_monotonic, self.emptied_at_monotonic) = (None, None);
        self.cause.iter_mut().chain(&mut self.lost_capture).for_each(|cause| cause.at_monotonic = None);
    }

    /// Notes that the log ends early. With no earlier cause this decides the status, even after the command's exit.
    pub fn lose_capture(&mut self, loss: Cause) {
        self.cause.get_or_insert_with(|| loss.clone());
        self.lost_capture.get_or_insert(loss);
    }

    /// Takes back a timeout if the run had ended before it. A supervisor that was frozen learns of both at once.
    pub fn ended_by_itself(&mut self, at: Moment) {
        if self.cause.as_ref().is_some_and(|cause| cause.status == Status::TimedOut && at.is_before(cause.moment())) {
            self.cause.clone_from(&self.lost_capture);
        }
    }

    /// Notes the processes that a stop found. They count as left over only if the command had exited by itself.
    pub fn note_leftovers(&mut self, leftovers: LeftoverProcesses) {
        if self.cause.is_none() && self.exit.is_some() && self.leftovers.processes == 0 {
            self.leftovers = leftovers;
        }
    }

    /// Whether another attempt could follow: nothing of this one runs, and the log takes more.
    pub fn allow_restart(&self) -> bool {
        !self.unkillable && self.lost_capture.as_ref().is_none_or(|loss| loss.status == Status::Lost)
    }

    /// Writes the result into `task`.
    pub fn conclude(&self, task: &mut Task) {
        let (status, kind, mut reasons) = match (&self.cause, self.exit) {
            (Some(Cause { status: Status::Queued | Status::Running | Status::Succeeded, .. }), _) => {
                (Status::Lost, CauseKind::Unknown, vec!["its keeper's account of its end is damaged".into()])
            }
            (Some(cause), _) => (cause.status, cause.kind(), vec![cause.reason.clone()]),
            (None, Some(Exit::Code(0))) => (Status::Succeeded, CauseKind::Exit, vec![]),
            (None, Some(Exit::Code(code))) => {
                (Status::Failed, CauseKind::Exit, vec![format!("exited with code {code}")])
            }
            (None, Some(Exit::Signal(signal))) => {
                (Status::Failed, CauseKind::Signal, vec![format!("killed by signal {signal}")])
            }
            (None, None) => (
                Status::Lost,
                CauseKind::Unknown,
                vec!["its processes are gone, and the launcher reported no exit".into()],
            ),
        };
        if let Some(loss) = self.lost_capture.as_ref().filter(|&loss| Some(loss) != self.cause.as_ref()) {
            reasons.push(format!("some output was lost: {}", loss.reason));
        }
        if self.unkillable {
            reasons.push("a process could not be killed and may still be running".into());
        }
        // Each part gets its share, so that a long first one cannot hide the rest.
        let share = (MAX_REASON_CHARS + 2) / reasons.len().max(1) - 2;
        let reasons: Vec<String> = reasons.iter().map(|reason| text::abridged(reason, share)).collect();

        (task.status, task.cause) = (status, Some(kind));
        task.stopping = false;
        task.reason = (!reasons.is_empty()).then(|| reasons.join("; "));
        (task.exit_code, task.signal) = match self.exit {
            Some(Exit::Code(code)) => (Some(code), None),
            Some(Exit::Signal(signal)) => (None, Some(signal)),
            None => (None, None),
        };
        let ended_at = self.emptied_at.unwrap_or_else(Timestamp::now);
        task.ended_at = Some(ended_at.max(task.started_at.unwrap_or(task.created_at)));
        task.capture_complete = self.lost_capture.is_none() && !task.has_dropped_output();
        task.leftover_processes = self.leftovers.processes;
        task.leftover_programs.clone_from(&self.leftovers.programs);
        task.usage = self.usage;
    }
}
