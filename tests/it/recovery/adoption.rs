use std::fs;

use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::support::{Home, eventually};

#[test]
fn output_goes_on_with_no_gap_through_a_crash_and_a_shutdown_and_the_true_exit_is_told_once() {
    let home = Home::new();
    let (gate, pids) = (home.gate(), home.pids());
    let wait = gate.wait();
    let id = home.start(&format!(
        "{}; seq 1 9; {wait}; seq 10 99999; {wait}; seq 100000 200000; {wait}; exit 5",
        pids.publish("$$")
    ));
    let log = home.status(&id)["log_path"].as_str().unwrap().to_owned();
    let logged = |last| eventually("it is logged", || fs::read_to_string(&log).unwrap() == numbers(1, last));
    logged(9);
    home.crash();
    gate.release();
    logged(99_999);

    home.serve();
    assert_eq!(home.run(&["session", "show", "--json"]).json()["log_bytes"], numbers(1, 99_999).len());
    home.run(&["shutdown"]).ok();
    gate.release();
    logged(200_000);
    home.serve();
    gate.release();
    assert_eq!(home.http().result(&id)["exit_code"], 5);
    assert_eq!((completions(&home), notices(&home), pids.published().len()), (vec![id], 1, 1));
}

#[test]
fn with_no_daemon_the_byte_limit_the_deadline_and_a_changed_timeout_hold() {
    let home = Home::new();
    let (gate, pids) = (home.gate(), home.pids());
    let own_pid = pids.publish("$$");
    let flood = home.start_with(&["--task-bytes", "100001"], &format!("{own_pid}; {}; exec seq inf", gate.wait()));
    let slow = home.start(&format!("{own_pid}; setsid sleep 600 & {}; wait", pids.publish("$!")));
    let processes = pids.wait_for(3);
    home.http().patch(&format!("/v1/tasks/{slow}"), json!({"timeout_secs": 3})).json(200);
    // After the timeout in the actor's mailbox, so the keeper has been told once this has arrived.
    home.run(&["shutdown"]).ok();
    gate.release();
    processes.iter().for_each(Process::wait_gone);

    home.serve();
    assert_eq!(home.http().result(&slow)["status"], "timed_out");
    assert_eq!(home.http().result(&flood)["status"], "output_limit");
    assert_eq!(home.log(&flood), numbers(1, 30_000)[..100_001]);
}

#[test]
fn a_task_that_ended_while_the_daemon_was_down_is_only_recorded_and_queued_ones_start() {
    let home = Home::with_config("[limits]\nsession_slots = 1");
    let (gate, pids) = (home.gate(), home.pids());
    let first = home.start(&format!("{}; {}; sleep 600 & exit 3", pids.publish("$$"), gate.wait()));
    let (queued, fragile) = (home.start("echo next"), home.start_with(&["--no-survive"], "echo never"));
    let keeper = keeper_of(&pids.wait_for(1)[0]);
    home.crash();
    gate.release();
    keeper.wait_gone();

    home.serve();
    let first = home.http().result(&first);
    assert_eq!((&first["exit_code"], &first["leftover_programs"]), (&json!(3), &json!(["sleep"])));
    assert!(first["usage"]["peak_memory_bytes"].as_u64().unwrap() > 0);
    assert_eq!(home.http().result(&queued)["output"], "next\n");
    assert_eq!(home.http().result(&fragile)["status"], "cancelled");
    assert_eq!(pids.published().len(), 1);
    eventually("no keeper's file is left", || fs::read_dir(home.root().join("keepers")).unwrap().count() == 0);
}

#[test]
fn a_task_that_is_not_to_survive_is_stopped_by_its_keeper() {
    let home = Home::new();
    let pids = home.pids();
    let id = home.start_with(&["--no-survive"], &format!("setsid sleep 600 & {}; wait", pids.publish("$!")));
    let child = pids.wait_for(1).remove(0);
    home.crash();
    child.wait_gone();
    assert_eq!(home.wait(&id), 123);
    assert!(home.status(&id)["reason"].as_str().unwrap().contains("not set to survive"));
}

#[test]
fn a_frozen_daemon_neither_lifts_a_deadline_nor_times_out_a_task_that_ended_in_time() {
    let home = Home::new();
    let (daemon, gate, pids) = (home.serve(), home.gate(), home.pids());
    let quick = home.start_with(&["--timeout", "5"], &format!("{}; {}", pids.publish("$$"), gate.wait()));
    let slow = home.start_with(&["--timeout", "5"], &format!("{}; sleep 600", pids.publish("$$")));
    let processes = pids.wait_for(2);
    daemon.signal(Signal::STOP);
    gate.release();
    processes.iter().for_each(Process::wait_gone);
    daemon.signal(Signal::CONT);
    assert_eq!((home.wait(&quick), home.wait(&slow)), (0, 124));
}

#[test]
fn a_killed_keeper_makes_its_task_lost_and_swept_whether_or_not_a_daemon_is_there() {
    for daemon_is_down in [false, true] {
        let home = Home::new();
        let pids = home.pids();
        let (own, child) = (pids.publish("$$"), pids.publish("$!"));
        let line = format!("{own}; (setsid sleep 600 & {child}); (env -i sleep 600 & {child}); sleep 600");
        let (id, other) = (start_stored(&home, &[], &line), home.start("sleep 600"));
        let keeper = keeper_of(&pids.wait_for(3)[0]);
        if daemon_is_down {
            home.crash();
        }
        keeper.signal(Signal::KILL);
        keeper.wait_gone();

        assert_eq!(home.wait(&id), 123);
        pids.assert_gone();
        let task = home.status(&id);
        assert_eq!((&task["status"], &task["exit_code"]), (&json!("lost"), &json!(null)));
        assert_eq!(home.status(&other)["status"], "running");
    }
}

#[test]
fn a_task_that_pauses_or_signals_its_keeper_is_still_started_adopted_and_stopped() {
    let home = Home::new();
    let pids = home.pids();
    let signals = "kill -STOP $PPID; for s in TERM HUP INT; do kill -$s $PPID; done";
    let id = home.start(&format!("{signals}; setsid sleep 600 & {}; wait", pids.publish("$!")));
    pids.wait_for(1);
    home.crash();
    home.run(&["stop", &id]).ok();
    pids.assert_gone();
    assert_eq!(home.status(&id)["status"], "cancelled");
}

#[test]
fn a_killed_nursery_ends_no_task_and_is_replaced() {
    let home = Home::new();
    let (gate, pids) = (home.gate(), home.pids());
    let id = home.start(&format!("{}; {}; exit 4", pids.publish("$$"), gate.wait()));
    let nursery = keeper_of(&keeper_of(&pids.wait_for(1)[0]));
    assert_eq!(nursery.stat(4), home.daemon_pid().map(|pid| pid.to_string()));
    nursery.signal(Signal::KILL);
    nursery.wait_gone();
    assert_eq!(home.wait(&home.start("exit 6")), 6);
    gate.release();
    assert_eq!(home.wait(&id), 4);
}

#[test]
fn a_direct_task_is_swept_and_lost_after_a_crash() {
    let home = Home::new();
    let pids = home.pids();
    let child = pids.publish("$!");
    let line =
        format!("trap '' TERM; echo kept; (setsid sleep 600 & {child}); (env -i sleep 600 & {child}); sleep 600");
    let id = start_stored(&home, &["--launcher", "direct", "--grace", "0"], &line);
    pids.wait_for(2);
    eventually("it is logged", || home.log(&id) == "kept\n");
    home.crash();
    assert_eq!(pids.alive().len(), 2);

    home.serve();
    let task = home.http().result(&id);
    pids.assert_gone();
    assert_eq!(
        [&task["status"], &task["capture_complete"], &task["output"]],
        [&json!("lost"), &json!(false), &json!("kept\n")]
    );
}

#[test]
fn a_task_that_keeps_its_keeper_paused_is_killed_without_it() {
    let home = Home::new();
    let pids = home.pids();
    let line = format!("trap '' TERM; {}; while :; do kill -STOP $PPID; done", pids.publish("$$"));
    let id = home.start_with(&["--grace", "0"], &line);
    let command = pids.wait_for(1).remove(0);
    let keeper = keeper_of(&command);
    home.run(&["stop", &id]).ok();
    command.wait_gone();
    // Its last SIGSTOP may have come after the daemon's last SIGCONT.
    keeper.signal(Signal::CONT);
    keeper.wait_gone();
    assert_eq!(home.status(&id)["status"], "cancelled");
}

#[test]
fn a_daemon_that_carries_a_lost_tasks_id_sweeps_neither_itself_nor_its_other_tasks() {
    let home = Home::new();
    let (gate, pids) = (home.gate(), home.pids());
    let lost = home.start(&format!("{}; sleep 600", pids.publish("$$")));
    let keeper = keeper_of(&pids.wait_for(1)[0]);
    home.crash();
    home.serve_as(home.command(&["serve"]).env("TASKWARD_TASK_ID", &lost));
    let other = home.start(&gate.wait());
    keeper.signal(Signal::KILL);
    assert_eq!(home.http().result(&lost)["status"], "lost");
    gate.release();
    assert_eq!(home.wait(&other), 0);
}
