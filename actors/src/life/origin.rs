//! Where in its life a new actor takes a task up.

use super::{Begin, Effect, Life, State, Step, end_without_process, launch, stop_without_process};
use crate::model::{Cause, Record, Status};

/// Why a task is getting an actor.
#[derive(Debug, Clone, PartialEq)]
pub enum Origin {
    /// It has not begun: it is new, or was queued under an earlier supervisor. It may have been stopped already.
    Waiting(Option<Cause>),
    /// It is new, and may run at once.
    Granted,
    /// It had begun under an earlier supervisor.
    Recovered {
        /// The cause that was stored for it, which may concern only one attempt.
        recorded: Option<Cause>,
    },
    /// Its last actor failed.
    ActorFailed(Cause),
    /// So did the actor that was to stop it, so its launcher cannot be trusted.
    ActorFailedAgain(Cause),
}

impl Life {
    pub fn begin(origin: Origin, record: &Record) -> (Self, Vec<Effect>) {
        let is_in_backoff = record.task.restart_at.is_some() && !record.is_pooled();
        let (state, effects) = match origin {
            Origin::Waiting(None) => (State::Waiting, vec![]),
            Origin::Waiting(Some(cause)) => stop_without_process(cause, record),
            Origin::Granted => launch(),
            Origin::Recovered { recorded } => match stop_after_crash(record, recorded.clone()) {
                Some(cause) if is_in_backoff => stop_without_process(cause, record),
                None if is_in_backoff => (State::Backoff, vec![Effect::BeginBackoff]),
                Some(cause) if record.is_pooled() => adopt(State::Stopping(cause.clone()), Some(cause)),
                stop => adopt(stop.map_or(State::Launching, State::Stopping), recorded),
            },
            Origin::ActorFailed(cause) if is_in_backoff => stop_without_process(cause, record),
            Origin::ActorFailed(cause) => {
                (State::Aborting(cause.clone()), vec![Effect::BeginAttempt(Begin::Abort(cause))])
            }
            Origin::ActorFailedAgain(cause) => {
                let (state, effects) = end_without_process(cause, record);
                (state, [vec![Effect::KillProcesses], effects].concat())
            }
        };
        (Self { state, is_shutting_down: false }, effects)
    }
}

fn adopt(state: State, stop: Option<Cause>) -> Step {
    (state, vec![Effect::BeginAttempt(Begin::Adopt(stop))])
}

/// The stop that ends a task for good, now that its supervisor has died. `recorded` is the cause that was stored for it.
pub fn stop_after_crash(record: &Record, recorded: Option<Cause>) -> Option<Cause> {
    let runs_here = record.task.status == Status::Running && !record.is_pooled();
    let may_restart = runs_here && record.task.restart.is_some();
    // With restarts, any cause but a cancel ends only one attempt.
    let recorded = recorded.filter(|cause| !may_restart || cause.status == Status::Cancelled);
    // A plain running task is stopped by its keeper, which knows whether it had ended first.
    let is_left_to_keeper = runs_here && !may_restart && !record.coordinates();
    let is_orphaned = !record.outlives_supervisor() && !is_left_to_keeper;
    recorded.or_else(|| is_orphaned.then(|| Cause::orphaned(record.handed_back)))
}
