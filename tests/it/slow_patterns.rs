//! Patterns that are costly to compile or to match delay nothing else.

use std::fs;

use serde_json::json;

use crate::support::{Home, Process, eventually};

/// A long line takes this pattern minutes, so a call that waited for the search would fail as a hang.
const SLOW: &str = "[ab]*a[ab]{16000}[cd]";
const LONG_LINE: usize = 100_000;

/// Starts a task that prints one long line, and returns when it is logged.
fn start_with_long_line(home: &Home, flags: &[&str], then: &str) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let line: String = (0..LONG_LINE).map(|_| if random.bool() { 'a' } else { 'b' }).collect();
    fs::write(home.dir().join("line"), line).unwrap();
    let task = home.start_with(flags, &format!("cat line; {then}"));
    eventually("the line is logged", || home.status(&task)["bytes"] == LONG_LINE);
    task
}

#[test]
fn patterns_whose_case_folding_would_take_long_are_refused_with_the_limit() {
    let home = Home::new();
    home.serve();
    let watch = vec![format!("(?i){}", r"\p{Any}".repeat(140)); 16];
    let refusal = home.http().post("/v1/tasks", json!({"command": "true", "watch": watch}));
    assert!(refusal.error(400, "invalid_request").starts_with("watch: `(?i)` applies to classes of more than"));
}

#[test]
fn a_stop_does_not_wait_for_a_slow_watch_and_the_result_counts_what_went_unsearched() {
    let home = Home::new();
    let task = start_with_long_line(&home, &["--watch", SLOW], "exec sleep 600");
    home.run(&["stop", &task]).ok();
    let result = home.http().result(&task);
    assert_eq!((&result["status"], &result["unsearched_bytes"]), (&json!("cancelled"), &json!(LONG_LINE)));
}

#[test]
fn a_timeout_of_a_wait_and_a_shutdown_do_not_wait_for_a_slow_search() {
    let home = Home::new();
    let task = start_with_long_line(&home, &["--watch", SLOW], "exec sleep 600");
    home.run(&["wait", &task, "--for", SLOW, "--timeout", "1s"]).exits(75);
    let daemon = Process::open(home.daemon_pid().unwrap());
    home.run(&["shutdown", "--stop-tasks"]).ok();
    daemon.wait_gone();
}

#[test]
fn a_result_waits_a_bounded_time_for_slow_watches_and_an_ordinary_watch_does_not_wait_for_them() {
    let home = Home::new();
    let slow = [(); 3].map(|()| start_with_long_line(&home, &["--watch", SLOW], "true"));
    let ordinary = home.start_with(&["--watch", "hit"], "echo hit");
    assert_eq!(home.http().result(&ordinary).get("unsearched_bytes"), None);
    assert!(home.run(&["inbox"]).ok().contains("<lines>hit\n</lines>"));
    for task in slow {
        let result = home.http().result(&task);
        assert!(result["status"] == "succeeded" && result["unsearched_bytes"].as_u64() > Some(0), "{result}");
    }
}
