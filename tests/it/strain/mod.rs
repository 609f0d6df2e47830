//! A machine that is short of something. Each shortage must give a clear error or a true status, lose nothing that was
//! accepted, and clear by itself.

mod bodies;
mod clock;
mod connections;
mod descriptors;
mod disk;
mod forks;
mod hanging_paths;
mod unremovable_logs;

use serde_json::json;

use crate::support::Client;

#[track_caller]
fn assert_runs_tasks(api: &Client) {
    let result = api.result(&api.start(json!({"command": "echo well"})));
    assert_eq!((&result["status"], &result["output"]), (&json!("succeeded"), &json!("well\n")), "{result}");
}
