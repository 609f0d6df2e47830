use std::num::NonZeroU8;

use taskward::{Outcome, Status, Task};

/// The program's exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Exit(u8);

impl Exit {
    pub const SUCCESS: Self = Self(0);
    /// Claude Code wakes its agent when the idle hook exits with this.
    pub const WAKE: Self = Self(2);
    pub const WAIT_RAN_OUT: Self = Self(75);
    const OTHER_END: Self = Self(123);
    const TIMED_OUT: Self = Self(124);
    pub const OWN_FAILURE: Self = Self(125);
    /// What a shell shows for any program that wrote to a closed pipe.
    pub const CLOSED_PIPE: Self = Self(141);

    pub fn code(self) -> u8 {
        self.0
    }

    /// Like [`Exit::of`], but a wait for readiness succeeds exactly if the task became ready.
    pub fn of_wait(outcome: &Outcome) -> Self {
        match (outcome.ready, Self::of(&outcome.task)) {
            (Some(true), _) => Self::SUCCESS,
            (Some(false), Self::SUCCESS) => Self::OTHER_END,
            (_, exit) => exit,
        }
    }

    /// What a shell shows for a program that this signal ended.
    pub fn by_signal(number: u8) -> Self {
        Self(128 + number)
    }

    /// How a wait for this task ends.
    pub fn of(task: &Task) -> Self {
        match task.status {
            Status::Queued | Status::Running => Self::WAIT_RAN_OUT,
            Status::Succeeded => Self::SUCCESS,
            Status::TimedOut => Self::TIMED_OUT,
            Status::Failed => {
                let code = task.signal.map(|signal| 128 + signal.number()).or(task.exit_code);
                // A command that exits 0 has still failed if its log did.
                let code = code.and_then(|code| NonZeroU8::new(code.try_into().ok()?));
                code.map_or(Self::OTHER_END, |code| Self(code.get()))
            }
            _ => Self::OTHER_END,
        }
    }
}
