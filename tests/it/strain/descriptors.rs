use std::fs;

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::json;

use super::assert_runs_tasks;
use crate::support::{Home, Process, eventually};

/// Leaves the daemon about this many descriptors more than it has open, and returns the limit that it had.
fn leave_descriptors(daemon: &Process, count: u64) -> Rlimit {
    let is_open = |number: &u64| fs::symlink_metadata(format!("/proc/{}/fd/{number}", daemon.pid)).is_ok();
    set_limit(daemon, (0..).filter(|number| !is_open(number)).nth(count as usize))
}

fn set_limit(daemon: &Process, limit: Option<u64>) -> Rlimit {
    let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
    prlimit(Pid::from_raw(daemon.pid), Resource::Nofile, Rlimit { current: limit, maximum }).unwrap()
}

fn restore(daemon: &Process, limit: Rlimit) {
    prlimit(Pid::from_raw(daemon.pid), Resource::Nofile, limit).unwrap();
}

#[test]
fn a_start_that_runs_out_of_descriptors_at_any_step_is_refused_or_ends_truly() {
    let home = Home::new();
    let (daemon, api, pids) = (home.serve(), home.http(), home.pids());
    assert_runs_tasks(&api);
    let mut outcomes = Vec::new();
    for count in 0..24 {
        let limit = leave_descriptors(&daemon, count);
        let reply = api.post("/v1/tasks", json!({"command": format!("{}; echo ran", pids.publish("$$"))}));
        restore(&daemon, limit);
        if reply.status != 201 {
            assert!(reply.error(500, "storage").contains("Too many open files"), "{reply:?}");
            outcomes.push("refused");
            continue;
        }
        let ended = api.result(reply.json(201)["id"].as_str().unwrap());
        if ended["status"] == "succeeded" {
            assert_eq!((&ended["output"], &ended["capture_complete"]), (&json!("ran\n"), &json!(true)), "{ended}");
            outcomes.push("succeeded");
        } else {
            assert!(ended["status"] == "failed" && ended["reason"].to_string().contains("Too many open"), "{ended}");
            outcomes.push("failed");
        }
    }
    assert!(outcomes[0] != "succeeded" && outcomes[23] == "succeeded", "{outcomes:?}");
    pids.assert_gone();
    eventually("no keeper is left", || fs::read_dir(home.root().join("keepers")).unwrap().count() == 0);
}

#[test]
fn with_none_left_running_tasks_go_on_and_can_be_stopped_and_further_waits_are_told_why_they_are_refused() {
    let home = Home::new();
    let (daemon, api, gate, pids) = (home.serve(), home.http(), home.gate(), home.pids());
    let talker = api.start(json!({"command": format!("{}; seq 50000; exit 7", gate.wait())}));
    let sleeper = api.start(json!({"command": format!("{}; exec sleep 600", pids.publish("$$"))}));
    pids.wait_for(1);

    let limit = leave_descriptors(&daemon, 0);
    let waits: Vec<_> = (0..20).map(|_| api.open("POST", &format!("/v1/tasks/{sleeper}/wait"), "")).collect();
    assert!(home.run(&["list"]).ok().contains(&sleeper), "a short call gets through");
    let refused = home.run(&["wait", &sleeper]).exits(125);
    assert!(refused.stderr.contains("the daemon has no file descriptor left"), "{refused:?}");

    gate.release();
    eventually("it has ended", || !home.status(&talker)["ended_at"].is_null());
    let ended = api.result(&talker);
    assert_eq!((&ended["exit_code"], &ended["capture_complete"]), (&json!(7), &json!(true)), "{ended}");
    assert_eq!(api.post(&format!("/v1/tasks/{sleeper}/stop"), json!({})).json(200)["status"], "cancelled");
    pids.assert_gone();
    drop(waits);
    restore(&daemon, limit);
    assert_eq!(home.log(&talker).lines().count(), 50_000);
    assert_runs_tasks(&api);
}

#[test]
fn a_log_without_holes_waits_for_descriptors_to_drop_its_front() {
    let home = Home::new();
    let daemon = home.serve_as(home.command(&["serve"]).env("TASKWARD_PORTABLE", "1"));
    let gate = home.gate();
    let task = home.start_with(&["--overflow=keep_tail", "--task-bytes=64KiB"], &format!("{}; seq 50000", gate.wait()));
    let log = home.root().join(format!("logs/{task}.log")).canonicalize().unwrap();
    let has_log_open = || {
        let mut descriptors = fs::read_dir(format!("/proc/{}/fd", daemon.pid)).unwrap().flatten();
        descriptors.any(|descriptor| descriptor.path().read_link().is_ok_and(|file| file == log))
    };
    eventually("the daemon has opened the log", has_log_open);

    // So low that closing a file frees no number below it.
    let limit = set_limit(&daemon, Some(3));
    gate.release();
    eventually("the daemon has closed the log, to copy its tail", || !has_log_open());
    restore(&daemon, limit);
    assert_eq!(home.wait(&task), 0, "{}", home.status(&task));
    assert!(home.log(&task).ends_with("49999\n50000\n"));
}
