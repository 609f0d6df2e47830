//! Stopping a run, in each of the ways there are.

use rustix::process::Signal;

use super::*;
use crate::support::{Gate, Pids, Run};

/// Has the evaluator write a little and then hang, deaf to SIGTERM.
fn hanging() -> (Panel, Pids, Gate) {
    let panel = Panel::with("[limits]\ngrace = 0");
    let (pids, never) = (panel.pids(), panel.gate());
    panel.script(JUDGE, &format!("trap '' TERM; printf '{{'; {}; {}", pids.publish("$$"), never.wait()));
    (panel, pids, never)
}

#[track_caller]
fn assert_wound_up(panel: &Panel, pids: &Pids, status: &str) {
    let run = panel.result();
    pids.assert_gone();
    assert_eq!(
        (&run["status"], &run["exit_code"], &run["output"]),
        (&json!(status), &Value::Null, &json!("")),
        "{run}"
    );
    assert_eq!(run["progress"], "stopped in evaluator; attempts: 4, tokens: at least 300, cost: at least $0.0333");
    assert_eq!(panel.states(), ["answered", "answered", "answered", "stopped"]);
    assert_eq!((&*panel.kept("evaluator-1.1.partial.txt"), panel.calls()), ("{", [1, 1, 1, 1, 0]));
}

#[test]
fn any_stop_returns_once_the_children_are_gone_and_filed() {
    for stop in [&["stop", "run"][..], &["stop", "--all"], &["admission", "off"], &["shutdown", "--stop-tasks"]] {
        let (panel, pids, _never) = hanging();
        panel.begin(&[]);
        pids.wait_for(1);
        panel.run(stop).ok();
        pids.assert_gone();
        assert_wound_up(&panel, &pids, "cancelled");
    }
}

#[test]
fn the_timeout_is_the_whole_runs() {
    let (panel, pids, _never) = hanging();
    panel.begin(&[]);
    pids.wait_for(1);
    panel.run(&["extend", "run", "1s"]).ok();
    assert_wound_up(&panel, &pids, "timed_out");
}

#[test]
fn a_run_that_outlasts_its_timeout_with_no_daemon_has_timed_out_and_not_failed() {
    let (panel, pids, _never) = hanging();
    panel.begin(&[]);
    let evaluator = pids.wait_for(1).remove(0);
    panel.run(&["extend", "run", "2s"]).ok();
    panel.run(&["shutdown"]).ok();
    evaluator.wait_gone();
    assert_wound_up(&panel, &pids, "timed_out");
}

#[test]
fn closing_the_session_stops_the_run_and_removes_its_folder() {
    let (panel, pids, _never) = hanging();
    panel.begin(&[]);
    pids.wait_for(1);
    panel.http().delete("/v1/sessions/default").json(200);
    pids.assert_gone();
    assert_eq!((panel.folder().exists(), panel.notices().len()), (false, 0));
}

#[test]
fn an_interrupt_of_the_caller_stops_the_run() {
    let (panel, pids, _never) = hanging();
    let caller = panel.command(&["fusion", "--name", "run", QUESTION]).begin();
    pids.wait_for(1);
    eventually("the caller shows progress", || caller.stderr().contains("evaluator"));
    caller.process.signal(Signal::INT);
    assert_has(&caller.finish().exits(130).stderr, "cancelled");
    assert_wound_up(&panel, &pids, "cancelled");
}

#[test]
fn candidates_that_were_still_queued_never_run_and_add_no_unknown_usage() {
    let panel = Panel::with("[limits]\nsession_slots = 1");
    let never = panel.gate();
    panel.start(&never.wait());
    panel.begin(&[]);
    eventually("three are queued", || panel.http().get("/v1/sessions/default").json(200)["queued"] == 3);
    panel.run(&["stop", "run"]).ok();
    assert_eq!((panel.states(), panel.calls()), (vec!["never_ran".to_owned(); 3], [0; 5]));
    assert_eq!(panel.status("run")["progress"], "stopped in candidates; attempts: 0, tokens: 0, cost: $0");
}

#[test]
fn stopping_one_child_fails_the_run() {
    let (panel, pids, _never) = hanging();
    panel.begin(&[]);
    pids.wait_for(1);
    panel.await_progress("evaluator: comparing the answers");
    panel.run(&["stop", panel.manifest()["attempts"][3]["task"].as_str().unwrap()]).ok();
    assert_has(panel.result()["reason"].as_str().unwrap(), "its task ended as cancelled: stopped on request");
}

#[test]
fn a_stop_that_was_only_recorded_is_finished_by_the_next_daemon() {
    let (panel, pids, _never) = hanging();
    let daemon = panel.serve_as(panel.command(&["serve"]).env("TASKWARD_CRASH_AT", "stop-recorded"));
    panel.begin(&[]);
    pids.wait_for(1);
    panel.run(&["stop", "run"]).ok();
    daemon.wait_gone();
    assert_wound_up(&panel, &pids, "cancelled");
}

#[test]
fn an_attached_run_is_cancelled_after_a_crash_as_nobody_knows_of_it() {
    let (panel, pids, _never) = hanging();
    panel.serve();
    let body = json!({"question": QUESTION, "name": "run", "cwd": panel.dir(), "wait_secs": 600});
    let _attached = panel.http().open("POST", "/v1/fusions", body.to_string());
    pids.wait_for(1);
    panel.crash();
    assert_wound_up(&panel, &pids, "cancelled");
    assert_eq!(panel.notices().len(), 0);
}
