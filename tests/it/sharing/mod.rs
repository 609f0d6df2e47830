//! Many agents on one machine: locks, limits of memory and processes, ports, and one server for all.

mod callers;
mod limits;
mod locks;
mod one_server;
mod ports;

use std::fs;

use serde_json::Value;

use crate::mcp::host::{assert_says, await_end, pending};
use crate::support::{Home, eventually, require};

fn has_python() -> bool {
    require("python3", "python3")
}

/// A shell line that serves the scratch folder over HTTP. Port 0 picks a free one.
pub fn server(port: u64) -> String {
    format!("exec python3 -m http.server --bind 127.0.0.1 {port}")
}

#[track_caller]
fn await_port(home: &Home, task: &str) -> u64 {
    home.run(&["wait", task, "--port", "any", "--json"]).json()["port"].as_u64().unwrap()
}

/// The task once it is final, with its errors and hints.
#[track_caller]
fn result(home: &Home, task: &str) -> Value {
    serde_json::from_str(&home.run(&["wait", task, "--json"]).stdout).unwrap()
}

#[track_caller]
fn await_status(home: &Home, task: &str, status: &str) {
    eventually(&format!("{task} is {status}"), || home.status(task)["status"] == status);
}

#[track_caller]
fn await_log(home: &Home, task: &str, text: &str) {
    eventually(&format!("{task} has logged {text:?}"), || home.log(task).contains(text));
}

fn read(home: &Home, file: &str) -> String {
    fs::read_to_string(home.dir().join(file)).unwrap_or_default()
}
