//! A daemon whose hard limit on descriptors is too low to hold every task's pipe and log.

use std::fs;

use serde_json::json;

use super::*;
use crate::support::{BINARY, eventually};

const MANY_SLOTS: &str = "[limits]\nslots = 200\nsession_slots = 200";

fn serve_with_limit(home: &Home, descriptors: u32) -> Process {
    let line = format!("ulimit -n {descriptors}; exec \"$0\" serve");
    home.serve_as(home.program("sh").args(["-c", &line, BINARY]))
}

#[track_caller]
fn assert_ended(task: &Value, status: &str, output: &str) {
    assert_eq!([&task["status"], &task["output"]], [status, output], "{task}");
    assert_eq!(task["capture_complete"], true, "{task}");
}

#[test]
fn tasks_stay_with_their_keepers_and_end_truly_even_if_there_is_no_descriptor_for_each() {
    for limit in [256, 96] {
        let home = Home::with_config(MANY_SLOTS);
        let (gate, api) = (home.gate(), home.http());
        home.serve();
        let line = format!("echo before; {}; echo after", gate.wait());
        let ids: Vec<_> = (0..100).map(|_| api.start(json!({"command": line}))).collect();
        ids.iter().for_each(|id| eventually("it has begun", || home.log(id) == "before\n"));
        home.run(&["shutdown"]).ok();

        serve_with_limit(&home, limit);
        ids.iter().for_each(|id| assert_eq!(api.get(&format!("/v1/tasks/{id}")).json(200)["status"], "running"));
        let (stopped, others): (Vec<_>, Vec<_>) = ids.iter().enumerate().partition(|(index, _)| index % 10 == 9);
        for (_, id) in stopped.iter().rev() {
            api.post(&format!("/v1/tasks/{id}/stop"), json!({})).json(200);
            let ended = api.result(id);
            assert_ended(&ended, "cancelled", "before\n");
            assert_eq!(ended["signal"], "TERM", "{ended}");
        }
        others.iter().for_each(|_| gate.release());
        others.iter().for_each(|(_, id)| assert_ended(&api.result(id), "succeeded", "before\nafter\n"));
    }
}

#[test]
fn attached_starts_past_the_limit_fail_with_the_true_reason_and_the_others_run() {
    let home = Home::with_config(MANY_SLOTS);
    let (gate, api) = (home.gate(), home.http());
    serve_with_limit(&home, 256);
    let request = json!({"command": format!("{}; echo ran", gate.wait()), "wait_secs": 600}).to_string();
    let mut events = api.open("GET", "/v1/events", "");
    events.head();
    let starts: Vec<_> = (0..150).map(|_| api.open("POST", "/v1/tasks", &request)).collect();
    // Until the gate opens, a task can only finish by failing to start.
    assert!(std::iter::from_fn(|| events.line()).any(|line| line.contains("task.finished")));
    starts.iter().for_each(|_| gate.release());
    for reply in starts.into_iter().map(|start| start.finish()) {
        let task: Value = serde_json::from_str(&reply.text()).unwrap();
        match task["status"].as_str() {
            Some("succeeded") => assert_ended(&task, "succeeded", "ran\n"),
            Some("failed") => assert!(task["reason"].to_string().contains("Too many open files"), "{task}"),
            _ => assert_eq!(task["error"]["code"], "overloaded", "{task}"),
        }
    }
}

/// A daemon for which every further task's pipe is one to borrow.
fn daemon_that_borrows() -> (Home, Process) {
    let home = Home::with_config(MANY_SLOTS);
    let daemon = serve_with_limit(&home, 100);
    (home, daemon)
}

#[test]
fn a_quiet_task_then_costs_the_daemon_one_descriptor() {
    if !crate::support::has_proc() {
        return;
    }
    let (home, daemon) = daemon_that_borrows();
    let open = || fs::read_dir(format!("/proc/{}/fd", daemon.pid)).unwrap().count();
    home.wait(&home.start("true"));
    let before = open();
    for _ in 0..30 {
        let id = home.start_with(&["--stderr=separate"], "echo out; echo err >&2; exec sleep 600");
        eventually("its output is logged", || home.log(&id) == "out\n");
    }
    eventually("only the links are open", || open() <= before + 30);
}

#[test]
fn output_through_a_borrowed_pipe_is_exact_and_within_its_limit_also_across_a_crash() {
    let (home, _) = daemon_that_borrows();
    let (api, gate, all) = (home.http(), home.gate(), numbers(1, 300_000));
    let both = json!({"command": "seq 300000 & seq 300000 >&2; wait", "stderr": "separate"});
    let both = api.start(both);
    assert_eq!(api.result(&both)["status"], "succeeded");
    assert!(home.log(&both) == all, "stdout differs");
    assert!(fs::read_to_string(home.root().join(format!("logs/{both}.stderr.log"))).unwrap() == all, "stderr differs");

    let cut = home.start_with(&["--task-bytes", "100000"], "trap '' TERM; seq 300000");
    let ended = api.result(&cut);
    assert_eq!((&ended["status"], &ended["exit_code"]), (&json!("output_limit"), &json!(0)), "{ended}");
    assert!(home.log(&cut) == all[..100_000], "the cut log differs");

    let pids = home.pids();
    let left = json!({"command": format!("sleep 600 & {}; echo last", pids.publish("$!")), "leftovers": "leave"});
    assert_ended(&api.result(&api.start(left)), "succeeded", "last\n");

    let crashed = home.start(&format!("seq 150000; {}; seq 150001 300000", gate.wait()));
    home.crash();
    gate.release();
    serve_with_limit(&home, 100);
    assert_eq!(api.result(&crashed)["status"], "succeeded");
    assert!(home.log(&crashed) == all, "the log differs after the crash");
}
