use serde_json::json;

use super::{address, path_of, result, served, served_with};
use crate::support::{Client, Process};

#[test]
fn an_attached_start_sends_the_task_at_once_and_again_when_final() {
    let (home, api) = served();
    let gate = home.gate();
    let request = json!({"command": format!("{}; echo done", gate.wait())});
    let mut reply = api.open("POST", "/v1/tasks?attached=true", request.to_string());
    assert_eq!(reply.head().status, 201);
    let first = reply.json_line();
    assert_eq!(first["status"], "running");
    gate.release();
    let last = reply.json_line();
    assert_eq!(json!([last["id"], last["status"], last["output"]]), json!([first["id"], "succeeded", "done\n"]));
    assert_eq!(reply.line(), None);
    assert_eq!(api.get("/v1/sessions/default/inbox").json(200)["notices"], json!([]));
}

#[test]
fn a_caller_that_hangs_up_takes_its_attached_task_with_it() {
    let (home, api) = served();
    for version in ["1.0", "1.1"] {
        for (query, wait_secs) in [("?attached=true", None), ("", Some(600))] {
            let pids = home.pids();
            let command = format!("sleep 600 & {}; wait", pids.publish("$!"));
            let body = json!({"command": command, "wait_secs": wait_secs}).to_string();
            let head = format!("POST /v1/tasks{query} HTTP/{version}\r\nHost: x\r\nContent-Length: {}", body.len());
            let connection = api.send(format!("{head}\r\n\r\n{body}").as_bytes());
            pids.wait_for(1);
            let task = path_of(&api.get("/v1/tasks").json(200)["tasks"][0]);
            drop(connection);
            assert_eq!(result(&api, &task)["status"], "cancelled");
            pids.assert_gone();
        }
    }
}

#[test]
fn stray_bytes_after_the_request_do_not_hide_a_hang_up() {
    let (home, api) = served_with("[http]\nlisten = \"127.0.0.1:0\"");
    let token = std::fs::read_to_string(home.root().join("token")).unwrap();
    for client in [api.clone(), Client::tcp(address(&home, "listen"))] {
        for stray in ["\r\n", "GET /healthz HTTP/1.1\r\n\r\n", &"x".repeat(20_000)] {
            for (query, wait_secs) in [("?attached=true", None), ("", Some(600))] {
                let pids = home.pids();
                let command = format!("sleep 600 & {}; wait", pids.publish("$!"));
                let body = json!({"command": command, "wait_secs": wait_secs}).to_string();
                let headers = format!("Authorization: Bearer {}\r\nContent-Length: {}", token.trim(), body.len());
                let connection =
                    client.send(format!("POST /v1/tasks{query} HTTP/1.1\r\n{headers}\r\n\r\n{body}{stray}").as_bytes());
                pids.wait_for(1);
                let task = path_of(&api.get("/v1/tasks").json(200)["tasks"][0]);
                drop(connection);
                assert_eq!(result(&api, &task)["status"], "cancelled");
                pids.assert_gone();
            }
        }
    }
}

#[test]
fn a_request_that_is_pipelined_behind_an_attached_start_is_answered() {
    let (_home, api) = served();
    let body = json!({"command": "echo first", "wait_secs": 600}).to_string();
    let start = format!("POST /v1/tasks HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    let both =
        api.send(format!("{start}GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n").as_bytes()).finish().text();
    assert!(both.contains(r#""status":"succeeded""#) && both.contains(r#""status":"ok""#), "{both}");
}

#[test]
fn wait_secs_gives_the_result_or_hands_the_task_back() {
    let (home, api) = served();
    let quick = api.post("/v1/tasks", json!({"command": "echo quick", "wait_secs": 600})).json(201);
    assert_eq!(json!([quick["status"], quick["output"]]), json!(["succeeded", "quick\n"]));

    let gate = home.gate();
    let slow = api.post("/v1/tasks", json!({"command": gate.wait(), "wait_secs": 0})).json(201);
    assert_eq!(slow["status"], "running");
    gate.release();
    assert_eq!(result(&api, &path_of(&slow))["status"], "succeeded");
}

#[test]
fn an_orderly_shutdown_hands_an_attached_task_back() {
    let (home, api) = served();
    let gate = home.gate();
    let mut reply = api.open("POST", "/v1/tasks?attached=true", json!({"command": gate.wait()}).to_string());
    let task = path_of(&reply.json_line());
    let daemon = Process::open(home.daemon_pid().unwrap());
    api.post("/v1/shutdown", json!({})).json(200);
    assert_eq!(reply.json_line()["status"], "running");
    daemon.wait_gone();
    home.serve();
    gate.release();
    assert_eq!(result(&api, &task)["status"], "succeeded");
}
