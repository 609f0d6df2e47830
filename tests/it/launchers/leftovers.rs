//! Processes that outlive the command.

use super::*;
use crate::support::eventually;

with_launchers!([direct, keeper, tmux]:
    they_are_stopped_and_named_and_the_status_is_the_commands_own,
    one_that_has_let_go_of_the_output_is_stopped_too,
    one_that_keeps_writing_does_not_prolong_the_drain,
    one_that_takes_the_output_to_a_new_session_does_not_hold_the_task_open,
    with_wait_the_task_runs_until_they_are_gone,
    with_wait_a_stop_still_ends_them,
    with_leave_they_go_on,
    with_leave_a_stop_of_the_running_command_still_ends_them,
);

fn they_are_stopped_and_named_and_the_status_is_the_commands_own(rig: &Rig) {
    if !crate::support::has_proc() {
        return;
    }
    let (gate, pids) = (rig.gate(), rig.pids());
    let child = pids.publish("$!");
    let line = format!("sleep 600 & {child}; {DEAF}; sleep 600 & {child}; {}; echo done; exit 3", gate.wait());
    let job = rig.launch(json!({"command": line, "grace_secs": 1}));
    for child in pids.wait_for(2) {
        let program = || fs::read_to_string(format!("/proc/{}/comm", child.pid)).unwrap();
        eventually("the child runs its program", || program() == "sleep\n");
    }
    gate.release();
    let task = job.end();
    pids.assert_gone();
    assert_has(&task, json!({"status": "failed", "exit_code": 3, "output": "done\n", "capture_complete": true}));
    assert_has(&task, json!({"leftover_processes": 2, "leftover_programs": ["sleep"]}));
}

fn one_that_has_let_go_of_the_output_is_stopped_too(rig: &Rig) {
    let pids = rig.pids();
    let task = rig.shell(&format!("sleep 600 >/dev/null 2>&1 & {}", pids.publish("$!"))).end();
    pids.assert_gone();
    assert_has(&task, json!({"status": "succeeded", "leftover_processes": 1}));
}

fn one_that_keeps_writing_does_not_prolong_the_drain(rig: &Rig) {
    let pids = rig.pids();
    let task = rig.shell(&format!("while echo more; do sleep 0.02; done & {}", pids.publish("$!"))).end();
    pids.assert_gone();
    assert_has(&task, json!({"status": "succeeded", "capture_complete": true}));
}

fn one_that_takes_the_output_to_a_new_session_does_not_hold_the_task_open(rig: &Rig) {
    let (gate, pids) = (rig.gate(), rig.pids());
    let job = rig.shell(&format!("env -i setsid sleep 600 & {}; {}; echo done", pids.publish("$!"), gate.wait()));
    let child = pids.wait_for(1).remove(0);
    eventually("it leads a session", || child.stat(6) == Some(child.pid.to_string()));
    gate.release();
    assert_eq!(job.output(), "done\n");
}

fn with_wait_the_task_runs_until_they_are_gone(rig: &Rig) {
    let (gate, pids) = (rig.gate(), rig.pids());
    let line = format!("({}; echo late; exit 9) & {}; exit 3", gate.wait(), pids.publish("$$"));
    let job = rig.launch(json!({"command": line, "leftovers": "wait"}));
    pids.wait_for(1)[0].wait_gone();
    let waited = rig.http().post(&job.route("/wait"), json!({"timeout_secs": 1})).json(200);
    assert_has(&waited, json!({"status": "running", "stopping": false}));
    gate.release();
    assert_has(&job.end(), json!({"status": "failed", "exit_code": 3, "output": "late\n", "leftover_processes": 0}));
}

fn with_wait_a_stop_still_ends_them(rig: &Rig) {
    let pids = rig.pids();
    let line = format!("{DEAF}; {}; sleep 600 & {}", pids.publish("$$"), pids.publish("$!"));
    let job = rig.launch(json!({"command": line, "leftovers": "wait", "grace_secs": 0}));
    pids.wait_for(2)[0].wait_gone();
    assert_has(&job.stop(), json!({"status": "cancelled", "exit_code": 0}));
    pids.assert_gone();
}

fn with_leave_they_go_on(rig: &Rig) {
    let (gate, pids) = (rig.gate(), rig.pids());
    let line = format!("({}; seq 100000 && touch went-on) & {}; echo done", gate.wait(), pids.publish("$!"));
    let job = rig.launch(json!({"command": line, "leftovers": "leave"}));
    assert_has(&job.end(), json!({"status": "succeeded", "leftover_processes": 0}));
    assert_eq!(pids.alive().len(), 1);
    gate.release();
    eventually("it has written more than a pipe holds", || rig.dir().join("went-on").exists());
    assert_eq!(job.log(), "done\n", "a final task's log never changes");
}

fn with_leave_a_stop_of_the_running_command_still_ends_them(rig: &Rig) {
    let pids = rig.pids();
    let line = format!("{DEAF}; sleep 600 & trap - TERM; {}; wait", pids.publish("$!"));
    let job = rig.launch(json!({"command": line, "leftovers": "leave", "grace_secs": 1}));
    pids.wait_for(1);
    assert_has(&job.stop(), json!({"status": "cancelled", "signal": "TERM"}));
    pids.assert_gone();
}
