//! A keeper that is paused cannot report its command's exit. The result is true all the same.

use rustix::process::Signal;

use super::*;
use crate::support::{Gate, Process, eventually};

with_launchers!([keeper]:
    a_command_that_exits_before_its_deadline_succeeds,
    a_command_that_exits_before_its_idle_timeout_succeeds,
    a_command_that_runs_past_its_deadline_times_out,
);

/// Starts a task that runs `rest` once its keeper is paused. Returns it with its command.
fn with_paused_keeper<'a>(rig: &'a Rig, gate: &Gate, mut fields: Value, rest: &str) -> (Job<'a>, Process) {
    fields["command"] = json!(format!("{}; {rest}", gate.wait()));
    let job = rig.launch(fields);
    let command = Process::open(job.now()["pid"].as_i64().unwrap().try_into().unwrap());
    let keeper = Process::open(command.stat(4).unwrap().parse().unwrap());
    keeper.signal(Signal::STOP);
    eventually("the keeper is paused", || keeper.stat(3).as_deref() == Some("T"));
    gate.release();
    (job, command)
}

fn a_command_that_exits_before_its_deadline_succeeds(rig: &Rig) {
    let gate = rig.gate();
    for leftovers in ["stop", "wait", "leave"] {
        let (job, command) = with_paused_keeper(rig, &gate, json!({"leftovers": leftovers}), "exit 0");
        command.wait_gone();
        rig.http().patch(&job.route(""), json!({"timeout_secs": 1})).json(200);
        assert_has(&job.end(), json!({"status": "succeeded", "exit_code": 0}));
    }
}

fn a_command_that_exits_before_its_idle_timeout_succeeds(rig: &Rig) {
    let gate = rig.gate();
    let (job, _) = with_paused_keeper(rig, &gate, json!({"idle_timeout_secs": 4}), "echo done");
    assert_eq!(job.output(), "done\n");
}

fn a_command_that_runs_past_its_deadline_times_out(rig: &Rig) {
    let gate = rig.gate();
    let (job, _) = with_paused_keeper(rig, &gate, json!({}), "trap 'exit 0' TERM; sleep 600 & echo ready; wait");
    job.wait_for_log("ready");
    rig.http().patch(&job.route(""), json!({"timeout_secs": 1})).json(200);
    assert_has(&job.end(), json!({"status": "timed_out", "exit_code": 0}));
}
