//! The status and reason that follow from each set of facts.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use super::*;

fn ended(exit: Exit) -> Facts {
    Facts { exit: Some(exit), exited_at: Some(at(20)), emptied_at: Some(at(30)), ..Facts::default() }
}

#[test]
fn exit_code_zero_is_success_with_no_reason() {
    let task = result(&Facts { usage: Some(USAGE), ..ended(Exit::Code(0)) });
    assert_eq!((task.status, task.exit_code, task.signal, task.reason), (Status::Succeeded, Some(0), None, None));
    assert_eq!((task.stopping, task.capture_complete), (false, true));
    assert_eq!((task.ended_at, task.usage), (Some(at(30)), Some(USAGE)));
}

#[test]
fn another_code_is_a_failure_that_names_it() {
    let task = result(&ended(Exit::Code(137)));
    assert_eq!((task.status, task.exit_code, task.signal), (Status::Failed, Some(137), None));
    assert_eq!(task.reason.unwrap(), "exited with code 137");
}

#[test]
fn death_by_signal_is_a_failure_with_no_exit_code() {
    let task = result(&ended(Exit::Signal(Signal::KILL)));
    assert_eq!((task.status, task.exit_code, task.signal), (Status::Failed, None, Some(Signal::KILL)));
    assert_eq!(task.reason.unwrap(), "killed by signal KILL");
}

#[test]
fn an_unknown_exit_is_lost() {
    let task = result(&Facts { emptied_at: Some(at(30)), ..Facts::default() });
    assert_eq!((task.status, task.exit_code, task.signal), (Status::Lost, None, None));
    assert!(task.reason.unwrap().contains("no exit"));
}

#[test]
fn a_run_that_nobody_watched_is_lost_with_its_capture() {
    let task = result(&Facts::lost(Cause::new(crate::model::CauseKind::Reboot, "the machine restarted")));
    assert_eq!((task.status, task.capture_complete), (Status::Lost, false));
    assert_eq!(task.reason.unwrap(), "the machine restarted");
    assert!(task.ended_at.is_some());
}

#[test]
fn a_cause_decides_the_status_and_the_exit_is_kept_beside_it() {
    for status in [Status::Cancelled, Status::TimedOut, Status::OutputLimit, Status::Failed, Status::Lost] {
        let task = result(&Facts { cause: Some(cause(status, 10)), ..ended(Exit::Code(0)) });
        assert_eq!((task.status, task.exit_code), (status, Some(0)));
        assert_eq!(task.reason, Some(cause(status, 10).reason));
    }
}

#[test]
fn a_run_that_never_launched_ends_at_its_cause_with_no_exit() {
    let task = result(&Facts::unlaunched(cause(Status::Failed, 10)));
    assert_eq!((task.status, task.exit_code, task.ended_at), (Status::Failed, None, Some(at(10))));
    assert!(task.capture_complete);
}

#[test]
fn a_capture_lost_during_a_stop_is_added_to_the_reason() {
    let mut facts = Facts { cause: Some(cause(Status::TimedOut, 10)), ..ended(Exit::Code(0)) };
    facts.lose_capture(cause(Status::Failed, 15));
    let task = result(&facts);
    assert_eq!((task.status, task.capture_complete), (Status::TimedOut, false));
    assert_eq!(task.reason.unwrap(), "timed_out at 10; some output was lost: failed at 15");
}

#[test]
fn a_reason_is_one_line_of_at_most_500_characters_that_keeps_every_part() {
    let long = |word: &str| Cause { reason: format!("{word}\n{}", "中".repeat(900)), ..cause(Status::Failed, 10) };
    let (stop, loss) = (Some(long("first")), Some(long("second")));
    for (lost_capture, unkillable) in [(None, false), (loss.clone(), false), (None, true), (loss, true)] {
        let facts = Facts { cause: stop.clone(), lost_capture, unkillable, ..Facts::default() };
        let reason = result(&facts).reason.unwrap();
        assert!(reason.chars().count() <= 500 && !reason.contains('\n') && reason.starts_with("first"), "{reason}");
        assert_eq!(reason.contains("second"), facts.lost_capture.is_some());
        assert_eq!(reason.contains("could not be killed"), unkillable);
    }
}

#[test]
fn a_clock_set_back_does_not_end_a_task_before_its_start() {
    let task = result(&Facts { emptied_at: Some(at(0)), ..ended(Exit::Code(0)) });
    assert_eq!(task.ended_at, task.started_at);
}

#[test]
fn leftovers_are_all_counted_and_ten_programs_are_named_once_each() {
    let programs: Vec<String> = (0..30).map(|n| format!("\x07job{}", n / 2)).collect();
    let task = result(&Facts {
        leftovers: LeftoverProcesses::of(programs.iter().map(String::as_str)),
        ..ended(Exit::Code(0))
    });
    assert_eq!((task.status, task.leftover_processes), (Status::Succeeded, 30));
    assert_eq!(task.leftover_programs, (0..10).map(|n| format!("job{n}")).collect::<Vec<_>>());
}

#[test]
fn a_wait_status_is_an_exit_only_if_the_process_ended() {
    let of = |raw| Exit::of(ExitStatus::from_raw(raw));
    let (core_dumped, paused) = (0x80, 0x137f);
    assert_eq!(of(7 << 8), Some(Exit::Code(7)));
    assert_eq!(of(11 | core_dumped), Signal::from_number(11).map(Exit::Signal));
    assert_eq!(of(paused), None);
}
