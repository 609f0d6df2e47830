//! A task's whole life, as a state machine with no actor, process or store.
//!
//! ```text
//! waiting → starting → launching → running → stopping → searching → recording the result → final
//!              ↑                      │
//!           backoff ← recording the backoff
//! ```
//!
//! The task actor feeds it events, and carries out its effects in order. A task on a node of a pool has the same life,
//! with another launcher. What happens to the processes within one attempt is in [`process`], which a keeper also runs
//! when it has no supervisor.

mod origin;
pub mod process;
mod records;
#[cfg(test)]
mod tests;

pub use origin::{Origin, stop_after_crash};
pub use records::outcome_without_process;

use self::records::stopped_by;
use crate::model::{Cause, Outcome, Record, Status, Untold};

#[derive(Debug, Clone, PartialEq)]
pub enum State {
    /// For other tasks, or for a slot. The scheduler knows which.
    Waiting,
    /// It has its slot. The attempt is stored before it is launched, so that a crash starts nothing twice.
    Starting,
    Launching,
    Running,
    /// It is to end with this attempt.
    Stopping(Cause),
    /// An earlier actor of this task failed. It ends with this cause, whatever its processes do.
    Aborting(Cause),
    /// An attempt has ended and another is to follow, once this is stored.
    RecordingBackoff(Box<Outcome>),
    /// Between two attempts. It keeps its slot.
    Backoff,
    /// Its watch is searching the last of its output, so that no match is told after the result.
    Searching(Box<Outcome>),
    /// Nobody may learn the result until it is stored, as a crash could take it back.
    RecordingResult(Box<Ending>),
    Final,
    /// The supervisor is shutting down, and has left it for the next one.
    Left,
}

/// A task's result, before it is stored.
#[derive(Debug, Clone, PartialEq)]
pub struct Ending {
    pub outcome: Outcome,
    /// For a skipped task: see [`Record::first_failure`].
    pub first_failure: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// The scheduler lets it run.
    Granted,
    Launched,
    AttemptEnded {
        outcome: Box<Outcome>,
        can_restart: bool,
    },
    /// The attempt goes on without this supervisor.
    AttemptDetached,
    BackoffOver,
    /// `None` if it had no watch.
    WatchEnded(Option<Untold>),
    Stop(Cause),
    /// With `detach`, its attempt is left running. Otherwise a stop has come first.
    Shutdown {
        detach: bool,
    },
    Stored,
    StoreFailed,
    RetryDue,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// Each of these three is answered with `Stored` or `StoreFailed`, before any other event.
    StoreAttempt,
    StoreBackoff(Box<Outcome>),
    StoreResult(Box<Ending>),
    /// Send `RetryDue` after a pause.
    RetryLater,
    BeginAttempt(Begin),
    StopAttempt(Cause),
    DetachAttempt,
    /// Kill what can be proved to be the task's, without the help of its launcher.
    KillProcesses,
    /// How the attempt ended is stored, so its keeper may go.
    ReleaseAttempt,
    /// Send `BackoffOver` when the next attempt is due.
    BeginBackoff,
    /// Have the watch search to the end of this output, then send `WatchEnded`.
    FinishWatch(Box<Outcome>),
    /// End the actor.
    Exit,
}

/// How an attempt gets its process.
#[derive(Debug, Clone, PartialEq)]
pub enum Begin {
    Launch,
    /// Adopt what an earlier supervisor left, which may have recorded a stop.
    Adopt(Option<Cause>),
    /// Adopt what a failed actor left, only to stop it.
    Abort(Cause),
    /// Launch nothing, and end with this cause. The output of earlier attempts is still reported.
    Cancel(Cause),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Life {
    state: State,
    is_shutting_down: bool,
}

impl Life {
    pub fn state(&self) -> &State {
        &self.state
    }

    /// `record` is the task as it is stored.
    pub fn on(&mut self, event: Event, record: &Record) -> Vec<Effect> {
        self.is_shutting_down |= matches!(event, Event::Shutdown { .. });
        let (state, effects) = self.next(event, record);
        self.state = state;
        effects
    }

    fn next(&self, event: Event, record: &Record) -> Step {
        use State::{
            Aborting, Backoff, Final, Launching, RecordingBackoff, RecordingResult, Running, Searching, Starting,
            Stopping, Waiting,
        };
        let stay = |effects| (self.state.clone(), effects);

        match (&self.state, event) {
            // A pooled task is `queued` until its node starts it, so there is nothing to store first.
            (Waiting, Event::Granted) if record.is_pooled() => launch(),
            (Waiting, Event::Granted) | (Backoff, Event::BackoffOver) | (Starting, Event::RetryDue) => {
                (Starting, vec![Effect::StoreAttempt])
            }
            (Starting, Event::Stored) => launch(),
            (Waiting | Starting | Backoff, Event::Stop(cause)) => stop_without_process(cause, record),
            (Waiting | Starting | Backoff, Event::Shutdown { .. }) => leave(),

            (Launching, Event::Launched) => (Running, vec![]),
            (Launching | Running, Event::Stop(cause)) => (Stopping(cause.clone()), vec![Effect::StopAttempt(cause)]),
            (Launching | Running | Stopping(_) | Aborting(_), Event::Shutdown { detach: true }) => {
                stay(vec![Effect::DetachAttempt])
            }
            (Launching | Running | Stopping(_) | Aborting(_), Event::AttemptDetached) => leave(),

            (Launching | Running, Event::AttemptEnded { outcome, can_restart }) => {
                if can_restart && record.restarts_after(&outcome.task) {
                    record_backoff(outcome)
                } else {
                    search(outcome)
                }
            }
            (Stopping(cause), Event::AttemptEnded { outcome, can_restart }) => {
                if can_restart && record.restarts_after(&outcome.task) {
                    stop_before_restart(outcome, cause)
                } else {
                    search(outcome)
                }
            }
            // The keeper took the failed actor for a dead supervisor, and may have given that as the cause.
            (Aborting(cause), Event::AttemptEnded { outcome, .. }) if outcome.task.status != cause.status => {
                search(stopped_by(outcome, cause))
            }
            (Aborting(_), Event::AttemptEnded { outcome, .. }) => search(outcome),

            (RecordingBackoff(_), Event::Stored) if self.is_shutting_down => {
                (State::Left, vec![Effect::ReleaseAttempt, Effect::Exit])
            }
            (RecordingBackoff(_), Event::Stored) => (Backoff, vec![Effect::ReleaseAttempt, Effect::BeginBackoff]),
            (RecordingBackoff(outcome), Event::Stop(cause)) => stop_before_restart(outcome.clone(), &cause),
            (RecordingBackoff(outcome), Event::RetryDue | Event::Shutdown { .. }) => record_backoff(outcome.clone()),

            (Searching(outcome), Event::WatchEnded(untold)) => {
                let outcome = Outcome { untold: untold.unwrap_or(outcome.untold), ..(**outcome).clone() };
                record_result(Box::new(Ending { outcome, first_failure: None }))
            }
            (RecordingResult(_), Event::Stored) => (Final, vec![Effect::ReleaseAttempt, Effect::Exit]),
            (RecordingResult(ending), Event::RetryDue | Event::Shutdown { .. }) => record_result(ending.clone()),

            // A keeper holds its result until it is released, so the next supervisor will store it.
            (Starting | RecordingBackoff(_) | RecordingResult(_), Event::StoreFailed) => {
                if self.is_shutting_down {
                    leave()
                } else {
                    stay(vec![Effect::RetryLater])
                }
            }

            // Anything else has come too late to matter: the first stop wins, and nothing follows a result.
            _ => stay(vec![]),
        }
    }
}

/// The next state, and what to do on the way there.
type Step = (State, Vec<Effect>);

fn launch() -> Step {
    (State::Launching, vec![Effect::BeginAttempt(Begin::Launch)])
}

fn leave() -> Step {
    (State::Left, vec![Effect::Exit])
}

fn stop_without_process(cause: Cause, record: &Record) -> Step {
    if record.task.attempt > 0 {
        return (State::Stopping(cause.clone()), vec![Effect::BeginAttempt(Begin::Cancel(cause))]);
    }
    end_without_process(cause, record)
}

fn end_without_process(cause: Cause, record: &Record) -> Step {
    let first_failure = cause.first_failure.clone();
    record_result(Box::new(Ending { outcome: outcome_without_process(record.task.clone(), cause), first_failure }))
}

/// The attempt ended by itself, but the task would have gone on. So the stop is what ends it, unless it was lost.
fn stop_before_restart(outcome: Box<Outcome>, cause: &Cause) -> Step {
    search(if outcome.task.status == Status::Lost { outcome } else { stopped_by(outcome, cause) })
}

fn search(outcome: Box<Outcome>) -> Step {
    (State::Searching(outcome.clone()), vec![Effect::FinishWatch(outcome)])
}

fn record_backoff(outcome: Box<Outcome>) -> Step {
    (State::RecordingBackoff(outcome.clone()), vec![Effect::StoreBackoff(outcome)])
}

fn record_result(ending: Box<Ending>) -> Step {
    (State::RecordingResult(ending.clone()), vec![Effect::StoreResult(ending)])
}
