//! Taking up a run that a keeper has watched alone.

use super::*;

/// Adopts `known`, after a stop that the store holds from the time `asked_at`.
fn adopt(leftovers: Leftovers, asked_at: Option<u64>, known: Facts) -> (ProcessLife, Vec<Effect>) {
    let mut life = ProcessLife::new(GRACE, leftovers);
    if let Some(millis) = asked_at {
        life.on(Event::Stop(cause(Status::Cancelled, millis)));
    }
    let effects = life.on(Event::Launched(Box::new(known)));
    (life, effects)
}

fn status(leftovers: Leftovers, asked_at: u64, known: &Facts) -> Status {
    result(adopt(leftovers, Some(asked_at), known.clone()).0.facts()).status
}

fn exited(millis: u64) -> Facts {
    Facts { exit: Some(Exit::Code(5)), exited_at: Some(at(millis)), ..Facts::default() }
}

#[test]
fn of_the_stores_cause_and_the_keepers_the_earlier_wins() {
    let known = Facts { cause: Some(cause(Status::TimedOut, 20)), ..Facts::default() };
    assert_eq!(status(Leftovers::Stop, 19, &known), Status::Cancelled);
    assert_eq!(status(Leftovers::Stop, 21, &known), Status::TimedOut);
}

#[test]
fn a_stop_counts_only_if_it_came_before_the_commands_exit() {
    let known = Facts { emptied_at: Some(at(30)), ..exited(20) };
    assert_eq!(status(Leftovers::Stop, 19, &known), Status::Cancelled);
    assert_eq!(status(Leftovers::Stop, 21, &known), Status::Failed);
}

#[test]
fn a_task_that_waits_for_its_leftovers_can_be_stopped_until_they_are_gone() {
    let known = Facts { emptied_at: Some(at(30)), ..exited(20) };
    assert_eq!(status(Leftovers::Wait, 29, &known), Status::Cancelled);
    assert_eq!(status(Leftovers::Wait, 31, &known), Status::Failed);
}

#[test]
fn a_stop_that_came_too_late_to_count_still_ends_the_leftovers() {
    let (_, effects) = adopt(Leftovers::Leave, Some(21), exited(20));
    assert_eq!(effects, [Effect::Terminate, Effect::SetTimer(GRACE)]);
}

#[test]
fn a_stop_that_the_keeper_began_is_carried_on() {
    let known = Facts { cause: Some(cause(Status::TimedOut, 20)), ..Facts::default() };
    let (life, effects) = adopt(Leftovers::Stop, None, known);
    assert_eq!((life.phase(), effects), (Phase::Terminating, vec![Effect::Terminate, Effect::SetTimer(GRACE)]));
}

#[test]
fn an_exit_with_processes_left_is_taken_up_as_leftovers_says() {
    assert_eq!(adopt(Leftovers::Stop, None, exited(20)).0.phase(), Phase::Draining);
    assert_eq!(adopt(Leftovers::Leave, None, exited(20)).0.phase(), Phase::Draining);
    assert_eq!(adopt(Leftovers::Wait, None, exited(20)).0.phase(), Phase::Lingering);
}

#[test]
fn a_finished_task_is_only_recorded_and_nothing_is_signalled() {
    let known = Facts { emptied_at: Some(at(30)), usage: Some(USAGE), ..exited(20) };
    for asked_at in [None, Some(40)] {
        let (mut life, mut effects) = adopt(Leftovers::Stop, asked_at, known.clone());
        effects.extend(life.on(Event::OutputClosed));
        assert_eq!(effects, [Effect::SetTimer(FLUSH), Effect::Finish]);
        assert_eq!(life.facts(), &known);
    }
}

#[test]
fn a_log_that_the_keeper_cut_stays_cut_even_if_an_earlier_stop_wins() {
    let overflow = cause(Status::OutputLimit, 20);
    let mut known = Facts::default();
    known.lose_capture(overflow.clone());
    let (life, effects) = adopt(Leftovers::Stop, Some(19), known);
    assert!(effects.contains(&Effect::CutLog(overflow)), "{effects:?}");
    let task = result(life.facts());
    assert_eq!((task.status, task.capture_complete), (Status::Cancelled, false));
}

#[test]
fn a_step_of_the_wall_clock_changes_neither_which_came_first_nor_the_status() {
    let monotonic = |nanos| Some(MonotonicTime(nanos));
    let timeout = Cause { at_monotonic: monotonic(200), ..cause(Status::TimedOut, 5000) };
    for (wall, nanos, status) in [(10, 300, Status::TimedOut), (9000, 100, Status::Succeeded)] {
        let exit = Moment { wall: at(wall), monotonic: monotonic(nanos) };
        let mut known = Facts::default();
        known.note_exit(Exit::Code(0), exit);
        let stop = Event::Stop(timeout.clone());
        for events in [
            vec![Event::Launched(Box::default()), stop.clone(), Event::Exited(Exit::Code(0), exit)],
            vec![Event::Launched(Box::new(Facts { cause: Some(timeout.clone()), ..known.clone() }))],
            vec![stop, Event::Launched(Box::new(known))],
        ] {
            let mut life = ProcessLife::new(GRACE, Leftovers::Stop);
            events.iter().for_each(|event| drop(life.on(event.clone())));
            assert_eq!(result(life.facts()).status, status, "{events:?}");
        }
    }
}
