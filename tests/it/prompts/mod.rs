//! Noticing that a task waits for input, with real programs.

mod lifecycle;
mod quiet;
mod waiting;

use serde_json::Value;

use crate::support::{Home, eventually_some};

const NO_INPUT: &[&str] = &[];
const PTY: &[&str] = &["--pty"];
const PIPE: &[&str] = &["--stdin-open"];

/// Returns the task's `needs_input`, once it has one.
#[track_caller]
fn need_of(home: &Home, task: &str) -> Value {
    eventually_some(&format!("task {task} needs input"), || {
        let mut status = home.http().get(&format!("/v1/tasks/{task}")).json(200);
        assert_eq!(status["status"], "running", "{status}\n{}", home.log(task));
        Some(status["needs_input"].take()).filter(|need| !need.is_null())
    })
}

#[track_caller]
fn prompt_of(home: &Home, task: &str) -> String {
    need_of(home, task)["prompt"].as_str().unwrap().to_owned()
}

/// How many `task.needs_input` events the task has raised.
#[track_caller]
fn alarms(home: &Home, task: &str) -> u64 {
    let store = rusqlite::Connection::open(home.root().join("store.db")).unwrap();
    let query = "SELECT count(*) FROM events WHERE type = 'task.needs_input' AND instr(event, ?1)";
    store.query_row(query, [task], |row| row.get(0)).unwrap()
}
