//! Reading a log: by search, by line, its errors and its screen, with and without its secrets.

mod grep;
mod parts;
mod secrets;

use std::fs;

use serde_json::Value;

use crate::support::Home;

/// A task that has printed `output` and ended.
fn printed(home: &Home, output: impl AsRef<[u8]>) -> String {
    fs::write(home.dir().join("output"), output).unwrap();
    let task = home.start("cat output");
    assert_eq!(home.wait(&task), 0);
    task
}

#[track_caller]
fn logs(home: &Home, task: &str, flags: &[&str]) -> String {
    home.run(&[&["logs", task], flags].concat()).ok()
}

#[track_caller]
fn view(home: &Home, task: &str, query: &str) -> Value {
    home.http().get(&format!("/v1/tasks/{task}/output?{query}")).json(200)
}
