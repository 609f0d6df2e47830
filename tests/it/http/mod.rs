//! The daemon and its HTTP interface, over the real socket.

mod attached;
mod curl;
mod daemon;
mod describe;
mod generated;
mod logs;
mod notices;
mod refusals;
mod sessions;
mod tasks;
mod tcp;

use std::net::SocketAddr;

use serde_json::Value;

use crate::support::{Client, Home, eventually_some};

/// A home whose daemon is running, and a client of it.
fn served() -> (Home, Client) {
    served_with("")
}

fn served_with(config: &str) -> (Home, Client) {
    let home = Home::with_config(config);
    home.serve();
    let api = home.http();
    (home, api)
}

/// The task's path, such as `/v1/tasks/0123456789ab`.
fn path_of(task: &Value) -> String {
    format!("/v1/tasks/{}", task["id"].as_str().unwrap())
}

/// Starts a task, and returns its path.
#[track_caller]
fn start(api: &Client, request: Value) -> String {
    path_of(&api.post("/v1/tasks", request).json(201))
}

/// Waits until the task is final. Its notice stays in the inbox.
#[track_caller]
fn result(api: &Client, task: &str) -> Value {
    api.result(task.trim_start_matches("/v1/tasks/"))
}

/// Runs a task to its end, and returns its path.
#[track_caller]
fn run(api: &Client, request: Value) -> String {
    let task = start(api, request);
    result(api, &task);
    task
}

/// The address that the latest daemon has logged for `listen` or `metrics_listen`.
pub fn address(home: &Home, setting: &str) -> SocketAddr {
    eventually_some("the daemon logs its address", || {
        home.served_stderr().rsplit_once(&format!(" {setting} is http://"))?.1.split_once('\n')?.0.parse().ok()
    })
}
