use serde_json::json;

use super::*;
use crate::mcp::host::Host;

/// A program that touches this much memory, runs `then`, says so, and stays. It ignores SIGTERM.
fn hog(mebibytes: u32, then: &str) -> String {
    let code = format!(
        "import os, signal; signal.signal(15, signal.SIG_IGN); b = b'x' * ({mebibytes} << 20); {then}; print('full'); signal.pause()"
    );
    format!("python3 -c \"{code}\"")
}

#[test]
fn memory_counts_for_the_whole_tree_and_a_task_past_it_gets_no_grace() {
    if !has_python() {
        return;
    }
    for launcher in ["keeper", "direct"] {
        let home = Home::new();
        let line = format!("setsid {} & {} & wait", hog(70, "0"), hog(70, "0"));
        let task = home.start_with(&["--memory", "128MiB", "--grace", "1h", "--launcher", launcher], &line);
        let ended = result(&home, &task);
        assert_eq!(json!([ended["status"], ended["cause"]]), json!(["failed", "memory_limit"]));
        assert_says(ended["reason"].as_str().unwrap(), "past its limit of 128.0 MiB; the largest program was python");
        assert_says(&home.http().get("/metrics").text(), "taskward_tasks_over_limit_total{limit=\"memory\"} 1\n");
    }
}

#[test]
fn pages_that_processes_share_count_once() {
    if !has_python() {
        return;
    }
    let home = Home::new();
    let gate = home.gate();
    let line = format!("{} & {}; exec {}", hog(100, "os.fork(); os.fork()"), gate.wait(), hog(150, "0"));
    let task = home.start_with(&["--memory", "230MiB"], &line);
    eventually("all four have their memory", || home.log(&task).matches("full").count() == 4);
    let usage = home.status(&task)["usage"].clone();
    assert!((100 << 20..200 << 20).contains(&usage["memory_bytes"].as_u64().unwrap()), "{usage}");
    assert_eq!(usage["processes"], 5);
    assert_says(&home.run(&["status", &task]).ok(), "of memory in 5 processes");
    assert_says(&home.run(&["list"]).ok(), "MEMORY");
    assert_eq!(Host::new(&home).call("bg_status", json!({"task": task}))["usage"]["processes"], 5);

    assert_eq!(home.status(&task)["status"], "running");
    gate.release();
    assert_eq!(result(&home, &task)["cause"], "memory_limit");
}

#[test]
fn the_keeper_enforces_both_limits_with_no_daemon() {
    if !has_python() {
        return;
    }
    let home = Home::with_config("[limits]\ntask_memory = '64MiB'\ntask_processes = 20");
    let (gate, pids) = (home.gate(), home.pids());
    let tasks = [hog(100, "0"), "for _ in {1..30}; do sleep 600 & done; wait".into()]
        .map(|line| home.start(&format!("{}; {}; {line}", pids.publish("$$"), gate.wait())));
    let shells = pids.wait_for(2);
    home.crash();
    for _ in &tasks {
        gate.release();
    }
    shells.iter().for_each(|shell| shell.wait_gone());
    assert_eq!(home.daemon_pid(), None);

    let [memory, processes] = tasks.map(|task| result(&home, &task));
    assert_eq!(json!([memory["cause"], processes["cause"]]), json!(["memory_limit", "process_limit"]));
    assert_says(processes["reason"].as_str().unwrap(), "past its limit of 20;");
}

#[test]
fn an_adopted_task_keeps_its_limit_and_a_request_overrides_the_default() {
    let home = Home::with_config("[limits]\ntask_processes = 1000");
    let gate = home.gate();
    let line = format!("{}; for _ in 1 2 3 4; do sleep 600 & done; wait", gate.wait());
    let task = Host::new(&home).call("bg_run", json!({"command": line, "max_processes": 4}))["id"].clone();
    home.crash();
    home.serve();
    gate.release();
    let reason = result(&home, task.as_str().unwrap())["reason"].clone();
    assert_says(reason.as_str().unwrap(), "had 5 processes, past its limit of 4;");
}

#[test]
fn a_limit_that_cannot_be_meant_is_refused_by_name() {
    let home = Home::new();
    assert_says(&home.run(&["run", "--memory", "512", "--", "true"]).exits(125).stderr, "memory_bytes");
    assert_says(&home.run(&["run", "--max-processes", "0", "--", "true"]).exits(125).stderr, "max_processes");
}
