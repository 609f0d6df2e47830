//! A machine that is short of something. Each lack must give a clear error or a true status, lose nothing that was
//! accepted, and clear by itself.

mod clock;
mod connections;
mod descriptors;
mod disk;
mod forks;

use serde_json::{Value, json};

use crate::support::Client;

/// Starts a task, and returns its id.
#[track_caller]
fn start(api: &Client, request: Value) -> String {
    api.post("/v1/tasks", request).json(201)["id"].as_str().unwrap().to_owned()
}

#[track_caller]
fn result(api: &Client, id: &str) -> Value {
    api.post(&format!("/v1/tasks/{id}/wait"), json!({})).json(200)
}

#[track_caller]
fn assert_runs_tasks(api: &Client) {
    let result = result(api, &start(api, json!({"command": "echo well"})));
    assert_eq!((&result["status"], &result["output"]), (&json!("succeeded"), &json!("well\n")), "{result}");
}
