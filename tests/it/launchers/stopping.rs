//! The one way that every stop goes: TERM and CONT, the grace period, KILL.

use std::time::Duration;

use rustix::process::Signal;

use super::*;
use crate::support::{Gate, eventually};

with_launchers!([direct, keeper, tmux]:
    term_reaches_the_whole_tree,
    what_ignores_term_is_killed_after_the_grace_period,
    a_paused_process_is_woken_to_clean_up,
    a_task_keeps_its_slot_until_the_last_process_has_said_its_last_words,
    a_cancelled_task_that_exits_zero_is_cancelled,
    a_timeout_stops_the_task_at_its_deadline,
    a_cancel_during_a_timeout_changes_nothing,
    a_timeout_counts_from_the_start_and_not_from_the_queueing,
    stopping_a_final_task_changes_nothing,
    a_stop_straight_after_the_start_leaves_nothing,
);

/// A shell line that says `ready`, and on TERM says `leaving`, waits at the gate, says `bye` and exits 0.
pub fn slow_to_leave(gate: &Gate) -> String {
    // The child speaks, so that TERM cannot come before it exists.
    format!("trap 'echo leaving; {}; echo bye; exit 0' TERM; sh -c 'echo ready; exec sleep 600' & wait", gate.wait())
}

fn term_reaches_the_whole_tree(rig: &Rig) {
    let pids = rig.pids();
    let (own, child) = (pids.publish("$$"), pids.publish("$!"));
    let line = format!("sh -c 'sleep 600 & {child}; wait' & {child}; {own}; wait");
    let job = rig.launch(json!({"command": line, "grace_secs": ENDLESS_GRACE}));
    pids.wait_for(3);
    assert_has(&job.stop(), json!({"status": "cancelled", "stopping": false, "leftover_processes": 0}));
    pids.assert_gone();
}

fn what_ignores_term_is_killed_after_the_grace_period(rig: &Rig) {
    let pids = rig.pids();
    let line = format!("{DEAF}; sleep 600 & {}; {}; wait", pids.publish("$!"), pids.publish("$$"));
    let job = rig.launch(json!({"command": line, "grace_secs": 1}));
    pids.wait_for(2);
    let asked = std::time::Instant::now();
    assert_has(&job.stop(), json!({"status": "cancelled", "signal": "KILL", "capture_complete": true}));
    assert!(asked.elapsed() >= Duration::from_secs(1), "killed before its grace was up");
    pids.assert_gone();
}

fn a_paused_process_is_woken_to_clean_up(rig: &Rig) {
    let (gate, pids) = (rig.gate(), rig.pids());
    let line = format!("{}; {}", pids.publish("$$"), slow_to_leave(&gate));
    let job = rig.launch(json!({"command": line, "grace_secs": ENDLESS_GRACE}));
    job.wait_for_log("ready");
    let shell = pids.wait_for(1).remove(0);
    shell.signal(Signal::STOP);
    eventually("the shell is paused", || shell.stat(3).unwrap() == "T");
    assert_has(&job.now(), json!({"status": "running", "stopping": false}));
    gate.release();
    assert_has(&job.stop(), json!({"status": "cancelled", "exit_code": 0}));
    assert!(job.log().ends_with("bye\n"));
}

fn a_task_keeps_its_slot_until_the_last_process_has_said_its_last_words(rig: &Rig) {
    rig.set_session(json!({"slots": 1}));
    let (gate, pids) = (rig.gate(), rig.pids());
    let line = format!("{}; sh -c \"$INNER\"; true", pids.publish("$$"));
    let job = rig.launch(json!({"command": line, "env": {"INNER": slow_to_leave(&gate)}, "grace_secs": ENDLESS_GRACE}));
    job.wait_for_log("ready");
    let stop = job.begin_stop();
    job.wait_for_log("leaving");
    pids.wait_for(1)[0].wait_gone();

    assert_has(&job.now(), json!({"status": "running", "stopping": true}));
    rig.request(json!({"command": "true"})).error(429, "slots_full");
    gate.release();
    assert_has(&stop.finish().json(200), json!({"status": "cancelled", "signal": "TERM"}));
    assert_eq!(job.log(), "ready\nleaving\nbye\n");
    assert_eq!(rig.shell("echo next").output(), "next\n");
}

fn a_cancelled_task_that_exits_zero_is_cancelled(rig: &Rig) {
    let gate = rig.gate();
    let job = rig.launch(json!({"command": slow_to_leave(&gate), "grace_secs": ENDLESS_GRACE}));
    job.wait_for_log("ready");
    gate.release();
    assert_has(&job.stop(), json!({"status": "cancelled", "exit_code": 0}));
}

fn a_timeout_stops_the_task_at_its_deadline(rig: &Rig) {
    let task = rig.launch(json!({"argv": ["sleep", "600"], "timeout_secs": 1})).end();
    assert_has(&task, json!({"status": "timed_out", "exit_code": null}));
    assert_reason_has(&task, "timeout");
    assert_eq!(time(&task, "deadline"), time(&task, "started_at") + Duration::from_secs(1));
    assert!(time(&task, "ended_at") >= time(&task, "deadline"), "{task:#}");
}

fn a_cancel_during_a_timeout_changes_nothing(rig: &Rig) {
    let gate = rig.gate();
    let job = rig.launch(json!({"command": slow_to_leave(&gate), "grace_secs": ENDLESS_GRACE}));
    job.wait_for_log("ready");
    rig.http().patch(&job.route(""), json!({"timeout_secs": 1})).json(200);
    job.wait_for_log("leaving");
    let stop = job.begin_stop();
    assert_has(&job.now(), json!({"status": "running", "stopping": true}));
    gate.release();
    assert_has(&stop.finish().json(200), json!({"status": "timed_out", "exit_code": 0}));
    assert_eq!(job.log(), "ready\nleaving\nbye\n", "TERM comes once");
}

fn a_timeout_counts_from_the_start_and_not_from_the_queueing(rig: &Rig) {
    rig.set_session(json!({"slots": 1}));
    let gate = rig.gate();
    let first = rig.shell(&gate.wait());
    let queued = rig.launch(json!({"command": "true", "queue": true, "timeout_secs": 600}));
    assert_has(&queued.now(), json!({"status": "queued", "deadline": null, "pid": null}));
    gate.release();
    let task = queued.end();
    assert!(time(&task, "deadline") >= time(&first.end(), "ended_at") + Duration::from_secs(600), "{task:#}");
}

fn stopping_a_final_task_changes_nothing(rig: &Rig) {
    let job = rig.shell("exit 3");
    job.end();
    let before = job.now();
    assert_eq!((job.stop(), job.now()), (before.clone(), before));
}

fn a_stop_straight_after_the_start_leaves_nothing(rig: &Rig) {
    let pids = rig.pids();
    let line = format!("{DEAF}; {}; sleep 600 & {}; wait", pids.publish("$$"), pids.publish("$!"));
    for _ in 0..10 {
        let task = rig.launch(json!({"command": line, "grace_secs": 0})).stop();
        assert_has(&task, json!({"status": "cancelled"}));
        assert_eq!(pids.alive(), [0; 0]);
    }
}
