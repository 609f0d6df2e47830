//! One run of a command, from its launch to its result, as a state machine with no clock, process or file.
//!
//! An attempt's runner drives it, and so does a keeper that has no supervisor. They carry out its effects in order.

mod facts;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use facts::{Exit, Facts, LeftoverProcesses};

use crate::model::{Cause, Leftovers, Moment, Status, Usage};

/// How long processes that outlive the command get to finish by themselves.
pub const DRAIN: Duration = Duration::from_millis(500);
/// How long output may trail the last process, as it does when a launcher relays it.
pub const FLUSH: Duration = Duration::from_millis(250);
/// How long SIGKILL, or a launch that is no longer wanted, is waited for.
pub const GIVE_UP_AFTER: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// The launcher has not answered yet.
    Launching,
    Running,
    /// The command has exited, and the rest have a moment to follow.
    Draining,
    /// The command has exited, and the rest may run on.
    Lingering,
    /// The stop signal has been sent, and the grace period runs.
    Terminating,
    Killing,
    /// No process is waited for any more, but the output is still open.
    Flushing,
    /// What is in the pipe is being logged, and no more.
    Sealing,
    Over,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// The launcher has answered, with what has happened so far: nothing, unless the task was adopted.
    Launched(Box<Facts>),
    Exited(Exit, Moment),
    /// None of the task's processes is left.
    Emptied(Option<Usage>, Moment),
    /// A stop found these processes.
    LeftoversFound(LeftoverProcesses),
    OutputClosed,
    /// The log is at a limit, or cannot be written.
    CaptureLost(Cause),
    Stop(Cause),
    /// The time of the last [`Effect::SetTimer`] is up.
    TimerFired,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// Store the cause, so that it survives a crash. It comes before any signal.
    Record(Cause),
    /// Tell the keeper that the log ends here, then discard all further output.
    CutLog(Cause),
    /// Send the stop signal and SIGCONT to every process.
    Terminate,
    /// Send SIGKILL until no process is left.
    Kill,
    /// Start the timer, in place of any that runs.
    SetTimer(Duration),
    /// Log what is in the pipe now, then report the output as closed.
    SealOutput,
    /// The facts are complete.
    Finish,
}

#[derive(Debug, Clone)]
pub struct ProcessLife {
    phase: Phase,
    facts: Facts,
    output_open: bool,
    grace: Duration,
    leftovers: Leftovers,
}

impl ProcessLife {
    pub fn new(grace: Duration, leftovers: Leftovers) -> Self {
        Self { phase: Phase::Launching, facts: Facts::default(), output_open: true, grace, leftovers }
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// Whether the task is on its way out.
    pub fn is_stopping(&self) -> bool {
        self.facts.cause.is_some() || !matches!(self.phase, Phase::Launching | Phase::Running | Phase::Lingering)
    }

    pub fn on(&mut self, event: Event) -> Vec<Effect> {
        use Phase::{Draining, Flushing, Killing, Launching, Lingering, Over, Running, Sealing, Terminating};

        match (self.phase, event) {
            (Over, _) => vec![],

            (Launching, Event::Launched(known)) => self.resume(*known),
            (Launching, Event::Stop(cause)) if self.facts.cause.is_none() => {
                self.facts.cause = Some(cause.clone());
                vec![Effect::Record(cause), Effect::SetTimer(GIVE_UP_AFTER)]
            }
            (Launching, Event::TimerFired) if self.facts.cause.is_some() => {
                self.facts.unkillable = true;
                self.enter(Over, [Effect::Finish])
            }
            (Launching, _) | (_, Event::Launched(_)) => vec![],

            (phase, Event::Exited(exit, at)) if self.facts.exit.is_none() => {
                self.facts.note_exit(exit, at);
                if self.leftovers != Leftovers::Wait {
                    self.facts.ended_by_itself(at);
                }
                if phase == Running { self.await_leftovers() } else { vec![] }
            }
            (_, Event::Exited(..)) => vec![],

            (Running | Draining | Lingering | Terminating | Killing, Event::Emptied(usage, at)) => {
                self.facts.note_emptied(usage, at);
                self.facts.ended_by_itself(at);
                self.flush()
            }
            (Flushing | Sealing, Event::Emptied(..)) => vec![],

            (_, Event::LeftoversFound(leftovers)) => {
                self.facts.note_leftovers(leftovers);
                vec![]
            }

            (_, Event::OutputClosed) => self.end_output(),
            (_, Event::CaptureLost(loss)) if self.facts.lost_capture.is_none() => self.cut_log(loss),
            (_, Event::CaptureLost(_)) => vec![],

            (Running | Lingering, Event::Stop(cause)) => {
                self.facts.cause = Some(cause.clone());
                [vec![Effect::Record(cause)], self.terminate()].concat()
            }
            // The command's exit came first, so the status stays its own, and no time limit is left to enforce.
            (Draining, Event::Stop(cause)) if cause.status == Status::TimedOut => vec![],
            (Draining, Event::Stop(_)) => self.terminate(),
            (Terminating, Event::Stop(cause)) if cause.is_urgent() => self.kill(),
            (Terminating | Killing | Flushing | Sealing, Event::Stop(_)) => vec![],

            (Draining, Event::TimerFired) if self.leftovers == Leftovers::Leave => self.seal(),
            (Draining, Event::TimerFired) => self.terminate(),
            (Terminating, Event::TimerFired) => self.kill(),
            (Killing, Event::TimerFired) => {
                self.facts.unkillable = true;
                self.seal()
            }
            (Flushing, Event::TimerFired) => self.seal(),
            (Running | Lingering | Sealing, Event::TimerFired) => vec![],
        }
    }

    fn enter(&mut self, phase: Phase, effects: impl Into<Vec<Effect>>) -> Vec<Effect> {
        self.phase = phase;
        effects.into()
    }

    /// Goes on from what the launcher knows. A stop that was asked for meanwhile decides only if it came first.
    fn resume(&mut self, known: Facts) -> Vec<Effect> {
        let asked = std::mem::replace(&mut self.facts, known).cause;
        let stop_wanted = asked.is_some();
        let own_end = if self.leftovers == Leftovers::Wait { self.facts.emptied() } else { self.facts.exited() };
        own_end.inspect(|&at| self.facts.ended_by_itself(at));
        let mut decided_at = own_end.into_iter().chain(self.facts.cause.as_ref().map(Cause::moment));

        let mut effects = vec![];
        if let Some(asked) = asked.filter(|asked| !decided_at.any(|at| at.is_before(asked.moment()))) {
            self.facts.cause = Some(asked.clone());
            effects.push(Effect::Record(asked));
        }
        if let Some(loss) = self.facts.lost_capture.clone() {
            self.output_open = false;
            effects.push(Effect::CutLog(loss));
        }
        effects.extend(if self.facts.emptied_at.is_some() {
            self.flush()
        } else if stop_wanted || self.facts.cause.is_some() {
            self.terminate()
        } else if self.facts.exit.is_some() {
            self.await_leftovers()
        } else {
            self.enter(Phase::Running, [])
        });
        effects
    }

    fn await_leftovers(&mut self) -> Vec<Effect> {
        match self.leftovers {
            Leftovers::Wait => self.enter(Phase::Lingering, []),
            Leftovers::Stop | Leftovers::Leave => self.enter(Phase::Draining, [Effect::SetTimer(DRAIN)]),
        }
    }

    fn terminate(&mut self) -> Vec<Effect> {
        if self.facts.cause.as_ref().is_some_and(Cause::is_urgent) {
            return self.kill();
        }
        self.enter(Phase::Terminating, [Effect::Terminate, Effect::SetTimer(self.grace)])
    }

    fn kill(&mut self) -> Vec<Effect> {
        self.enter(Phase::Killing, [Effect::Kill, Effect::SetTimer(GIVE_UP_AFTER)])
    }

    fn cut_log(&mut self, loss: Cause) -> Vec<Effect> {
        let mut effects = vec![];
        if self.facts.cause.is_none() {
            effects.push(Effect::Record(loss.clone()));
        }
        self.facts.lose_capture(loss.clone());
        effects.push(Effect::CutLog(loss));
        if matches!(self.phase, Phase::Running | Phase::Draining | Phase::Lingering) {
            effects.extend(self.terminate());
        }
        [effects, self.end_output()].concat()
    }

    fn end_output(&mut self) -> Vec<Effect> {
        self.output_open = false;
        if matches!(self.phase, Phase::Flushing | Phase::Sealing) { self.seal() } else { vec![] }
    }

    fn flush(&mut self) -> Vec<Effect> {
        if self.output_open { self.enter(Phase::Flushing, [Effect::SetTimer(FLUSH)]) } else { self.seal() }
    }

    fn seal(&mut self) -> Vec<Effect> {
        if self.output_open {
            self.enter(Phase::Sealing, [Effect::SealOutput])
        } else {
            self.enter(Phase::Over, [Effect::Finish])
        }
    }
}
