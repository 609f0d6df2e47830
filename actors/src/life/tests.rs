//! A task's life with no actor: the whole table of states by events, and random sequences of them.

use serde_json::json;

use super::*;
use crate::model::{CauseKind, Restart, RestartOn, Task, Timestamp};

/// A task that is running its first attempt, and restarts after a failure.
fn record() -> Record {
    let task = json!({
        "id": "0123456789ab", "session": "default", "name": "job", "command": "job", "cwd": "/",
        "status": "running", "stopping": false, "created_at": Timestamp::from_millis(1), "timeout_secs": 60,
        "bytes": 0, "capture_complete": true, "log_path": "/log", "log_evicted": false,
        "leftover_processes": 0, "leftover_programs": [], "labels": {}, "launcher": "direct",
        "attempt": 1, "restart": Restart::on(RestartOn::Failure),
    });
    let config = json!({
        "grace": {"secs": 5, "nanos": 0}, "task_bytes": 1000, "leftovers": "stop", "survive": true,
        "notify": true, "wake": true, "notice_chars": 2000,
    });
    serde_json::from_value(json!({"task": task, "terms": config, "handed_back": true, "trace": {}})).unwrap()
}

fn outcome(status: Status) -> Box<Outcome> {
    Box::new(Outcome::new(Task { status, ..record().task }, String::new(), None))
}

fn ended(status: Status) -> Event {
    Event::AttemptEnded { outcome: outcome(status), can_restart: true }
}

fn events() -> [(&'static str, Event); 13] {
    [
        ("granted", Event::Granted),
        ("launched", Event::Launched),
        ("succeeded", ended(Status::Succeeded)),
        ("failed", ended(Status::Failed)),
        ("detached", Event::AttemptDetached),
        ("backoff-over", Event::BackoffOver),
        ("watch-ended", Event::WatchEnded(None)),
        ("stop", Event::Stop(Cause::on_request())),
        ("shutdown", Event::Shutdown { detach: false }),
        ("detach", Event::Shutdown { detach: true }),
        ("stored", Event::Stored),
        ("store-failed", Event::StoreFailed),
        ("retry", Event::RetryDue),
    ]
}

/// The name of an enum's variant.
fn name(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").split('(').next().unwrap().to_owned()
}

/// Every pair of a state and an event that has any effect: the next state, and the effects.
const TABLE: &str = "
Waiting granted: Starting StoreAttempt
Waiting stop: Stopping BeginAttempt
Waiting shutdown: Left Exit
Waiting detach: Left Exit
Starting stop: Stopping BeginAttempt
Starting shutdown: Left Exit
Starting detach: Left Exit
Starting stored: Launching BeginAttempt
Starting store-failed: Starting RetryLater
Starting retry: Starting StoreAttempt
Launching launched: Running
Launching succeeded: Searching FinishWatch
Launching failed: RecordingBackoff StoreBackoff
Launching detached: Left Exit
Launching stop: Stopping StopAttempt
Launching detach: Launching DetachAttempt
Running succeeded: Searching FinishWatch
Running failed: RecordingBackoff StoreBackoff
Running detached: Left Exit
Running stop: Stopping StopAttempt
Running detach: Running DetachAttempt
Stopping succeeded: Searching FinishWatch
Stopping failed: Searching FinishWatch
Stopping detached: Left Exit
Stopping detach: Stopping DetachAttempt
Aborting succeeded: Searching FinishWatch
Aborting failed: Searching FinishWatch
Aborting detached: Left Exit
Aborting detach: Aborting DetachAttempt
RecordingBackoff stop: Searching FinishWatch
RecordingBackoff shutdown: RecordingBackoff StoreBackoff
RecordingBackoff detach: RecordingBackoff StoreBackoff
RecordingBackoff stored: Backoff ReleaseAttempt BeginBackoff
RecordingBackoff store-failed: RecordingBackoff RetryLater
RecordingBackoff retry: RecordingBackoff StoreBackoff
Backoff backoff-over: Starting StoreAttempt
Backoff stop: Stopping BeginAttempt
Backoff shutdown: Left Exit
Backoff detach: Left Exit
Searching watch-ended: RecordingResult StoreResult
RecordingResult shutdown: RecordingResult StoreResult
RecordingResult detach: RecordingResult StoreResult
RecordingResult stored: Final ReleaseAttempt Exit
RecordingResult store-failed: RecordingResult RetryLater
RecordingResult retry: RecordingResult StoreResult";

#[test]
fn each_event_in_each_state_does_what_the_table_says_and_any_other_does_nothing() {
    let states = [
        State::Waiting,
        State::Starting,
        State::Launching,
        State::Running,
        State::Stopping(Cause::shutdown()),
        State::Aborting(Cause::new(CauseKind::InternalError, "its actor failed")),
        State::RecordingBackoff(outcome(Status::Failed)),
        State::Backoff,
        State::Searching(outcome(Status::Failed)),
        State::RecordingResult(Box::new(Ending { outcome: *outcome(Status::Failed), first_failure: None })),
        State::Final,
        State::Left,
    ];
    let mut table = String::new();
    for (state, (event_name, event)) in states.iter().flat_map(|state| events().map(|event| (state, event))) {
        let mut life = Life { state: state.clone(), is_shutting_down: false };
        let effects = life.on(event, &record());
        if life.state != *state || !effects.is_empty() {
            let effects: String = effects.iter().map(|effect| format!(" {}", name(effect))).collect();
            table += &format!("\n{} {event_name}: {}{effects}", name(state), name(&life.state));
        }
    }
    assert_eq!(table, TABLE);
}

fn result_after(origin: Origin, record: &Record, events: impl IntoIterator<Item = Event>) -> Task {
    let (mut life, _) = Life::begin(origin, record);
    events.into_iter().chain([Event::WatchEnded(None)]).for_each(|event| drop(life.on(event, record)));
    let State::RecordingResult(ending) = life.state else { panic!("it is {:?}", life.state) };
    ending.outcome.task
}

#[test]
fn a_stop_decides_the_result_only_if_the_task_would_have_gone_on() {
    let stop = || Event::Stop(Cause::on_request());
    let status = |events: [Event; 2]| result_after(Origin::Granted, &record(), events).status;
    assert_eq!(status([ended(Status::Failed), stop()]), Status::Cancelled);
    assert_eq!(status([stop(), ended(Status::Failed)]), Status::Cancelled);
    assert_eq!(status([ended(Status::Succeeded), stop()]), Status::Succeeded);
    assert_eq!(status([stop(), ended(Status::Lost)]), Status::Lost);
}

#[test]
fn a_task_that_is_stopped_before_its_first_attempt_ends_with_the_first_cause_and_no_process() {
    let mut queued = record();
    (queued.task.status, queued.task.attempt) = (Status::Queued, 0);
    let events = [Event::Stop(Cause::shutdown()), Event::Stop(Cause::on_request()), Event::Granted];
    let task = result_after(Origin::Waiting(None), &queued, events);
    assert_eq!((task.status, task.cause, task.pid), (Status::Cancelled, Some(CauseKind::Shutdown), None));
}

#[test]
fn no_sequence_launches_after_a_stop_or_a_result_releases_an_unstored_attempt_or_ends_twice() {
    let (record, events) = (record(), events());
    let mut finished = 0;
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut life, _) = Life::begin(Origin::Waiting(None), &record);
        let (mut may_launch, mut exits, mut results) = (true, 0, Vec::new());
        for _ in 0..60 {
            let (event_name, event) = &events[random.usize(..events.len())];
            // Most sequences would otherwise end at their first step.
            if ["stop", "shutdown", "detach", "detached"].contains(event_name) && random.u8(..8) > 0 {
                continue;
            }
            may_launch &= *event_name != "stop";
            for effect in life.on(event.clone(), &record) {
                assert_eq!(exits, 0, "seed {seed}: {effect:?} after the end");
                match effect {
                    Effect::BeginAttempt(Begin::Launch) => {
                        assert!(may_launch && *event_name == "stored", "seed {seed}")
                    }
                    Effect::ReleaseAttempt => assert_eq!(*event_name, "stored", "seed {seed}"),
                    Effect::StoreResult(ending) => {
                        may_launch = false;
                        results.push(ending);
                    }
                    Effect::Exit => exits += 1,
                    _ => {}
                }
            }
        }
        assert!(results.windows(2).all(|tries| tries[0] == tries[1]), "seed {seed}: the result changed");
        finished += u32::from(life.state == State::Final);
    }
    assert!(finished > 100, "only {finished} sequences reached a result");
}
