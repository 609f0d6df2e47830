use std::path::Path;

use serde_json::{Value, json};

use super::{path_of, run, served, start};
use crate::support::Client;

fn sleeper(api: &Client, session: &str) -> String {
    start(api, json!({"argv": ["sleep", "600"], "session": session}))
}

fn paths(stopped: &Value) -> Vec<String> {
    stopped["tasks"].as_array().unwrap().iter().map(path_of).collect()
}

#[test]
fn a_put_changes_only_what_it_names_and_null_restores_the_default() {
    let (_home, api) = served();
    let path = "/v1/sessions/team%2Fa%20b";
    api.put(path, json!({"slots": 2})).json(200);
    let changed = api.put(path, json!({"session_bytes": 1000})).json(200);
    assert_eq!(json!([changed["name"], changed["slots"], changed["task_bytes"]]), json!(["team/a b", 2, 1000]));
    assert!(api.put(path, json!({"slots": 0})).error(400, "invalid_request").starts_with("slots"));
    assert_eq!(api.get(path).json(200), changed);
    assert_eq!(api.get("/v1/sessions").json(200), json!({"sessions": [changed]}));
    assert_eq!(api.put(path, json!({"slots": null})).json(200)["slots"], 8);
}

#[test]
fn stopping_a_session_spares_the_others_and_stopping_all_does_not() {
    let (_home, api) = served();
    let (mine, other) = (sleeper(&api, "mine"), sleeper(&api, "other"));
    assert_eq!(paths(&api.post("/v1/sessions/mine/stop", json!({})).json(200)), std::slice::from_ref(&mine));
    assert_eq!(api.get(&mine).json(200)["status"], "cancelled");
    assert_eq!(api.get(&other).json(200)["status"], "running");
    assert_eq!(paths(&api.post("/v1/stop", json!({})).json(200)), std::slice::from_ref(&other));
    assert_eq!(api.get(&other).json(200)["status"], "cancelled");
}

#[test]
fn a_stop_consumes_notices_only_for_the_session_that_it_names() {
    let (_home, api) = served();
    let notices = |session: &str| api.get(&format!("/v1/sessions/{session}/inbox")).json(200)["notices"].clone();
    let body = json!({"consume_for": "mine"});
    api.post(&(sleeper(&api, "mine") + "/stop"), body.clone()).json(200);
    sleeper(&api, "mine");
    api.post("/v1/sessions/mine/stop", body.clone()).json(200);
    sleeper(&api, "mine");
    let other = sleeper(&api, "other");
    api.post("/v1/stop", body).json(200);
    assert_eq!(notices("mine"), json!([]));
    assert_eq!(path_of(&notices("other")[0]["task"]), other);
}

#[test]
fn closing_a_session_stops_its_tasks_and_removes_only_its_logs() {
    let (_home, api) = served();
    let [ended, other] = ["mine", "other"].map(|session| run(&api, json!({"command": "echo x", "session": session})));
    let running = sleeper(&api, "mine");
    assert_eq!(paths(&api.delete("/v1/sessions/mine").json(200)), [running]);
    let has_log = |task: &str| Path::new(api.get(task).json(200)["log_path"].as_str().unwrap()).exists();
    assert_eq!([has_log(&ended), has_log(&other)], [false, true]);
    api.get(&format!("{ended}/log")).error(409, "conflict");
}

#[test]
fn admission_off_stops_everything_and_refuses_starts_until_it_is_on() {
    let (_home, api) = served();
    let task = sleeper(&api, "any");
    assert_eq!(api.put("/v1/admission", json!({"open": false})).json(200), json!({"open": false}));
    assert_eq!(api.get(&task).json(200)["status"], "cancelled");
    assert_eq!(api.get("/v1/admission").json(200), json!({"open": false}));
    api.post("/v1/tasks", json!({"command": "true"})).error(503, "closed");
    api.put("/v1/admission", json!({"open": true})).json(200);
    api.post("/v1/tasks", json!({"command": "true"})).json(201);
}
