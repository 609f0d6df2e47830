//! `run --watch`, and the hints on a start.

use std::fs;

use serde_json::{Value, json};

use super::{NONE, assert_refused, await_end, listed};
use crate::support::{Home, eventually, eventually_some};

/// The type, output and count held back of each notice in the inbox.
fn notices(home: &Home) -> Vec<Value> {
    let inbox = home.run(&["inbox", "--peek", "--json"]).json();
    let told = |notice: &Value| json!([notice["type"], notice["output"], notice["held_back"]]);
    inbox["notices"].as_array().unwrap().iter().map(told).collect()
}

#[test]
fn a_prompt_with_no_newline_wakes_the_inbox_while_the_task_runs() {
    let home = Home::new();
    let gate = home.gate();
    let line = format!(r"printf 'fine\n\033[1mGo on?\033[0m '; {}", gate.wait());
    let task = home.start_with(&["--watch", "error", "--watch", r"\? $", "--no-notify"], &line);
    let block = home.run(&["inbox", "--wait", "60"]).ok();
    assert!(block.contains(&task) && block.contains("<lines>Go on? \n</lines>"), "{block}");
    gate.release();
    await_end(&home, &task);
    assert!(notices(&home).is_empty());
}

#[test]
fn a_crash_repeats_no_match_and_loses_none_and_the_window_holds() {
    let home = Home::new();
    let gate = home.gate();
    let task = home.start_with(&["--watch", "hit"], &format!("echo hit 1; {0}; echo hit 2; {0}", gate.wait()));
    eventually("the first match is told", || notices(&home).len() == 1);
    let newest_notice = || -> taskward::Event {
        serde_json::from_value(home.run(&["inbox", "--peek", "--json"]).json()["notices"][0].take()).unwrap()
    };
    let first = newest_notice();
    let log = home.status(&task)["log_path"].as_str().unwrap().to_owned();
    home.crash();
    gate.release();
    eventually("the keeper has logged the second", || fs::read_to_string(&log).unwrap().contains("hit 2"));
    let second =
        eventually_some("the second match is told", || Some(newest_notice()).filter(|new| new.seq > first.seq));
    assert_eq!(notices(&home), [json!(["task.matched", "hit 1\nhit 2\n", null])]);
    assert!(second.time.since(first.time).as_secs() >= 10);
}

#[test]
fn a_task_that_matched_and_ended_with_no_daemon_tells_both_in_order() {
    let home = Home::new();
    let (gate, pids) = (home.gate(), home.pids());
    let task = home.start_with(&["--watch", "hit"], &format!("{}; {}; echo hit", pids.publish("$$"), gate.wait()));
    let shell = pids.wait_for(1).remove(0);
    home.crash();
    gate.release();
    shell.wait_gone();
    await_end(&home, &task);
    assert_eq!(notices(&home), [json!(["task.matched", "hit\n", null]), json!(["task.finished", "hit\n", null])]);
}

#[test]
fn every_line_of_a_flood_is_shown_or_counted() {
    let home = Home::new();
    let task = home.start_with(&["--watch", "0$"], "seq 30000");
    await_end(&home, &task);
    let count = |notice: &Value| {
        let shown = if notice[0] == "task.matched" { notice[1].as_str().unwrap().lines().count() } else { 0 };
        shown as u64 + notice[2].as_u64().unwrap_or(0)
    };
    assert_eq!(notices(&home).iter().map(count).sum::<u64>(), 3000);
}

#[test]
fn a_wrong_watch_is_refused_with_its_position_and_starts_nothing() {
    let home = Home::new();
    let ran = home.run(&["run", "--watch", "fine", "--watch", "error(s", "--", "true"]);
    assert_refused(ran, "watch: `error(s` is not a regular expression: at character 6");
    assert_eq!(listed(&home, &[]), NONE);
}

#[test]
fn hints_go_to_stderr_and_into_the_reply_but_not_to_a_foreground_run() {
    let home = Home::new();
    let ran = home.run(&["run", "--no-notify", "--", "true &"]).exits(0);
    assert!(ran.stderr.contains("--no-notify") && ran.stderr.contains("trailing `&`"), "{ran:?}");
    assert!(home.run(&["rerun", ran.stdout.trim_end()]).exits(0).stderr.contains("trailing `&`"));
    let started = home.http().post("/v1/tasks", json!({"argv": ["nohup", "true"]})).json(201);
    assert!(started["hints"][0].as_str().unwrap().contains("`nohup`"));
    assert_eq!(home.run(&["run", "--wait", "--no-notify", "--", "nohup true"]).exits(0).stderr, "");
    assert_eq!(home.run(&["run", "--", "true && true 2>&1"]).exits(0).stderr, "");
}

#[test]
fn a_separate_stderr_is_matched_too_and_its_lines_stay_apart() {
    let home = Home::new();
    let gate = home.gate();
    let line = format!("printf 'hit and '; echo hit on stderr >&2; {}", gate.wait());
    let task = home.start_with(&["--stderr", "separate", "--watch", "^hit on"], &line);
    assert_eq!(home.run(&["wait", &task, "--for", "stderr", "--json"]).json()["matched"], "hit on stderr");
    eventually("the match is told", || notices(&home) == [json!(["task.matched", "hit on stderr\n", null])]);
}

#[test]
fn a_search_skips_what_keep_tail_has_dropped_and_a_watch_says_how_much() {
    let home = Home::new();
    let gate = home.gate();
    let line = format!("{0}; echo hit 1; seq 200000; echo hit 2; {0}", gate.wait());
    let task = home.start_with(&["--overflow", "keep_tail", "--task-bytes", "64KiB", "--watch", "hit"], &line);
    home.crash();
    gate.release();
    let log = home.root().join(format!("logs/{task}.log"));
    eventually("the keeper has logged it all", || fs::read(&log).unwrap().ends_with(b"hit 2\n"));
    assert_eq!(home.run(&["wait", &task, "--for", "hit", "--json"]).json()["matched"], "hit 2");
    let told = home.run(&["inbox", "--wait", "60", "--json"]).json()["notices"][0].clone();
    assert_eq!((&told["output"], &told["unsearched_bytes"]), (&json!("hit 2\n"), &home.status(&task)["first_offset"]));
}
