//! Stopping a run, in each of the ways there are.

use rustix::process::Signal;

use super::*;
use crate::support::{Gate, Pids, Run};

/// Makes the evaluator write a little and then hang, ignoring SIGTERM.
fn hanging() -> (FusionHome, Pids, Gate) {
    let fusion = FusionHome::with("[limits]\ngrace = 0");
    let (pids, never) = (fusion.pids(), fusion.gate());
    fusion.script(JUDGE, &format!("trap '' TERM; printf '{{'; {}; {}", pids.publish("$$"), never.wait()));
    (fusion, pids, never)
}

#[track_caller]
fn assert_children_stopped(fusion: &FusionHome, pids: &Pids, status: &str) {
    let run = fusion.result();
    pids.assert_gone();
    assert_eq!(
        (&run["status"], &run["exit_code"], &run["output"]),
        (&json!(status), &Value::Null, &json!("")),
        "{run}"
    );
    assert_eq!(run["progress"], "stopped in evaluator; attempts: 4, tokens: at least 300, cost: at least $0.0333");
    assert_eq!(fusion.states(), ["answered", "answered", "answered", "stopped"]);
    assert_eq!((&*fusion.kept("evaluator-1.1.partial.txt"), fusion.calls()), ("{", [1, 1, 1, 1, 0]));
}

#[test]
fn any_stop_returns_once_the_children_are_gone_and_recorded() {
    for stop in [&["stop", "run"][..], &["stop", "--all"], &["admission", "off"], &["shutdown", "--stop-tasks"]] {
        let (fusion, pids, _never) = hanging();
        fusion.begin(&[]);
        pids.wait_for(1);
        fusion.run(stop).ok();
        pids.assert_gone();
        assert_children_stopped(&fusion, &pids, "cancelled");
    }
}

#[test]
fn the_timeout_is_the_whole_runs() {
    let (fusion, pids, _never) = hanging();
    fusion.begin(&[]);
    pids.wait_for(1);
    fusion.run(&["extend", "run", "1s"]).ok();
    assert_children_stopped(&fusion, &pids, "timed_out");
}

#[test]
fn a_run_that_outlasts_its_timeout_with_no_daemon_has_timed_out_and_not_failed() {
    let (fusion, pids, _never) = hanging();
    fusion.begin(&[]);
    let evaluator = pids.wait_for(1).remove(0);
    fusion.run(&["extend", "run", "2s"]).ok();
    fusion.run(&["shutdown"]).ok();
    evaluator.wait_gone();
    assert_children_stopped(&fusion, &pids, "timed_out");
}

#[test]
fn closing_the_session_stops_the_run_and_removes_its_folder() {
    let (fusion, pids, _never) = hanging();
    fusion.begin(&[]);
    pids.wait_for(1);
    fusion.http().delete("/v1/sessions/default").json(200);
    pids.assert_gone();
    assert_eq!((fusion.folder().exists(), fusion.notices().len()), (false, 0));
}

#[test]
fn an_interrupt_of_the_caller_stops_the_run() {
    let (fusion, pids, _never) = hanging();
    let caller = fusion.command(&["fusion", "--name", "run", QUESTION]).begin();
    pids.wait_for(1);
    eventually("the caller shows progress", || caller.stderr().contains("evaluator"));
    caller.process.signal(Signal::INT);
    assert_has(&caller.finish().exits(130).stderr, "cancelled");
    assert_children_stopped(&fusion, &pids, "cancelled");
}

#[test]
fn candidates_that_were_still_queued_never_run_and_add_no_unknown_usage() {
    let fusion = FusionHome::with("[limits]\nsession_slots = 1");
    let never = fusion.gate();
    fusion.start(&never.wait());
    fusion.begin(&[]);
    eventually("three are queued", || fusion.http().get("/v1/sessions/default").json(200)["queued"] == 3);
    fusion.run(&["stop", "run"]).ok();
    assert_eq!((fusion.states(), fusion.calls()), (vec!["never_ran".to_owned(); 3], [0; 5]));
    assert_eq!(fusion.status("run")["progress"], "stopped in candidates; attempts: 0, tokens: 0, cost: $0");
}

#[test]
fn stopping_one_child_fails_the_run() {
    let (fusion, pids, _never) = hanging();
    fusion.begin(&[]);
    pids.wait_for(1);
    fusion.await_progress("evaluator: comparing the answers");
    fusion.run(&["stop", fusion.manifest()["attempts"][3]["task"].as_str().unwrap()]).ok();
    assert_has(fusion.result()["reason"].as_str().unwrap(), "its task ended as cancelled: stopped on request");
}

#[test]
fn a_stop_that_was_only_recorded_is_finished_by_the_next_daemon() {
    let (fusion, pids, _never) = hanging();
    let daemon = fusion.serve_as(fusion.command(&["serve"]).env("TASKWARD_CRASH_AT", "stop-recorded"));
    fusion.begin(&[]);
    pids.wait_for(1);
    fusion.run(&["stop", "run"]).ok();
    daemon.wait_gone();
    assert_children_stopped(&fusion, &pids, "cancelled");
}

#[test]
fn an_attached_run_is_cancelled_after_a_crash_as_nobody_knows_of_it() {
    let (fusion, pids, _never) = hanging();
    fusion.serve();
    let body = json!({"question": QUESTION, "name": "run", "cwd": fusion.dir(), "wait_secs": 600});
    let _attached = fusion.http().open("POST", "/v1/fusions", body.to_string());
    pids.wait_for(1);
    fusion.crash();
    // With no daemon running.
    pids.wait_for(1)[0].wait_gone();
    assert_children_stopped(&fusion, &pids, "cancelled");
    assert_eq!(fusion.notices().len(), 0);
}
