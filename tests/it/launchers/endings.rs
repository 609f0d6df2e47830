//! How a command's own end becomes the task's result.

use super::*;
use crate::support::Process;

with_launchers!([direct, keeper, tmux]:
    exit_code_zero_succeeds,
    any_other_exit_code_fails_and_is_kept,
    death_by_signal_fails_and_names_the_signal,
    a_program_that_cannot_start_fails_with_the_cause,
    a_folder_that_went_while_the_task_was_queued_fails_it,
    a_command_that_closes_its_output_runs_on,
    a_signal_reaches_the_command_and_is_no_stop,
);

fn exit_code_zero_succeeds(rig: &Rig) {
    let task = rig.shell("echo hello").end();
    assert_has(
        &task,
        json!({"status": "succeeded", "exit_code": 0, "signal": null, "reason": null, "stopping": false}),
    );
    assert_has(&task, json!({"output": "hello\n", "bytes": 6, "capture_complete": true, "leftover_processes": 0}));
    assert_has(&task, json!({"launcher": rig.launcher}));
    assert!(time(&task, "created_at") <= time(&task, "started_at"));
    assert!(time(&task, "started_at") <= time(&task, "ended_at"));
}

fn any_other_exit_code_fails_and_is_kept(rig: &Rig) {
    for code in [1, 127, 137, 255] {
        let task = rig.shell(&format!("exit {code}")).end();
        assert_has(&task, json!({"status": "failed", "exit_code": code, "signal": null}));
        assert_reason_has(&task, &code.to_string());
    }
}

fn death_by_signal_fails_and_names_the_signal(rig: &Rig) {
    for signal in ["KILL", "TERM", "HUP", "PIPE", "40"] {
        let task = rig.shell(&format!("kill -{signal} $$")).end();
        assert_has(&task, json!({"status": "failed", "exit_code": null, "signal": signal}));
        assert_reason_has(&task, signal);
    }
}

fn a_program_that_cannot_start_fails_with_the_cause(rig: &Rig) {
    rig.set_session(json!({"slots": 1}));
    fs::write(rig.dir().join("notes.txt"), "echo ran").unwrap();
    for (program, cause) in
        [("no-such-program", "no-such-program"), ("./notes.txt", "denied"), (&"x/".repeat(900), "x/")]
    {
        let task = rig.launch(json!({"argv": [program]})).end();
        assert_has(&task, json!({"status": "failed", "exit_code": null, "signal": null, "bytes": 0}));
        assert_reason_has(&task, cause);
        assert!(task["reason"].as_str().unwrap().chars().count() <= 500);
    }
}

fn a_folder_that_went_while_the_task_was_queued_fails_it(rig: &Rig) {
    rig.set_session(json!({"slots": 1}));
    let (gate, folder) = (rig.gate(), rig.dir().join("short-lived"));
    fs::create_dir(&folder).unwrap();
    rig.shell(&gate.wait());
    let queued = rig.launch(json!({"command": "echo ran", "cwd": folder, "queue": true}));
    fs::remove_dir(&folder).unwrap();
    gate.release();
    let task = queued.end();
    assert_has(&task, json!({"status": "failed", "exit_code": null, "bytes": 0}));
    assert_reason_has(&task, "short-lived");
}

fn a_command_that_closes_its_output_runs_on(rig: &Rig) {
    let (gate, pids) = (rig.gate(), rig.pids());
    let job = rig.shell(&format!("exec >/dev/null 2>&1; {}; {}; exit 7", pids.publish("$$"), gate.wait()));
    pids.wait_for(1);
    let waited = rig.http().post(&job.route("/wait"), json!({"timeout_secs": 1})).json(200);
    assert_has(&waited, json!({"status": "running", "stopping": false}));
    gate.release();
    assert_has(&job.end(), json!({"status": "failed", "exit_code": 7}));
}

fn a_signal_reaches_the_command_and_is_no_stop(rig: &Rig) {
    let job = rig.launch(json!({"argv": ["sleep", "600"]}));
    let command = Process::open(eventually_some("it has a pid", || job.now()["pid"].as_i64()) as i32);
    rig.http().post(&job.route("/signal"), json!({"signal": "USR1"})).json(200);
    assert_has(&job.end(), json!({"status": "failed", "signal": "USR1"}));
    assert!(!command.is_alive());
}
