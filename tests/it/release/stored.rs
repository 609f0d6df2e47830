//! A home that the released daemon wrote, opened by today's.

use std::fs;

use serde_json::{Map, Value, json};

use super::{assert_keeps, fusion_config};
use crate::support::{Home, Released, eventually};

/// Starts a task in the session `done`, waits for its end and leaves its notice unread.
#[track_caller]
fn finish(home: &Home, mut request: Value, status: &str) -> String {
    request["session"] = "done".into();
    let id = home.http().start(request);
    assert_eq!(home.http().result(&id)["status"], status);
    id
}

/// Every event up to the `turn.finished` that marks the end.
fn events(home: &Home) -> Vec<Value> {
    let mut stream = home.http().header("Last-Event-ID", "0").open("GET", "/v1/events", "");
    let lines = std::iter::from_fn(move || stream.line());
    let events = lines.filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data:")?).ok());
    events.take_while(|event| event["turn"]["summary"] != "the end").collect()
}

/// All that the daemon shows of its tasks, logs, sessions, notices and events, by route.
fn snapshot(home: &Home) -> Value {
    // What a running task uses at this moment is not stored.
    let (http, mut shown) = (home.http().header("Prefer", "return=minimal"), Map::new());
    let mut routes = ["/v1/tasks?limit=1000", "/v1/sessions", "/v1/admission"].map(String::from).to_vec();
    routes.extend(["done", "narrow", "default"].map(|session| format!("/v1/sessions/{session}/inbox")));
    for task in http.get(&routes[0]).json(200)["tasks"].as_array().unwrap() {
        let id = task["id"].as_str().unwrap();
        routes.extend([format!("/v1/tasks/{id}"), format!("/v1/tasks/{id}/output")]);
        routes.extend((task["launcher"] == "fusion").then(|| format!("/v1/fusions/{id}")));
        for stream in ["stdout"].into_iter().chain(task["stderr"].is_object().then_some("stderr")) {
            let route = format!("/v1/tasks/{id}/log?stream={stream}");
            let log = http.get(&route);
            assert_eq!(log.status, 200, "{log:?}");
            shown.insert(route, log.text().into());
        }
    }
    for route in routes {
        let mut reply = http.get(&route).json(200);
        // An inbox's `notices` are stored. Their text may be worded differently, but must be of the same tasks.
        if route.ends_with("/inbox") {
            reply["text"] =
                reply["text"].as_str().unwrap().lines().filter(|line| line.starts_with("<task-id>")).collect();
        }
        shown.insert(route, reply);
    }
    shown.insert("/v1/events".into(), events(home).into());
    shown.into()
}

/// Replaces the released daemon with today's, and asserts that it shows the same.
#[track_caller]
fn upgrade_and_compare(home: &Home) {
    home.http().post("/v1/notify", json!({"summary": "the end"})).json(200);
    let released = snapshot(home);
    assert!(!released["/v1/events"].as_array().unwrap().is_empty());
    home.crash();
    home.serve();
    assert_keeps(&released, &snapshot(home), "the home");
}

#[test]
fn finished_tasks_keep_their_records_logs_events_and_unread_notices() {
    let Some(released) = Released::get() else { return };
    let home = Home::with_config(fusion_config(":"));
    released.serve(&home);
    let (http, gate) = (home.http(), home.gate());

    let keyed = json!({
        "command": "echo $WORD; echo aside >&2", "env": {"WORD": "héllo"}, "stderr": "separate", "name": "first",
        "description": "with a key", "labels": {"team": "a"}, "idempotency_key": "once", "watch": ["llo"],
    });
    let succeeded = finish(&home, keyed.clone(), "succeeded");
    let failed = finish(&home, json!({"command": "echo no; exit 3"}), "failed");
    finish(&home, json!({"command": "kill -USR1 $$"}), "failed");
    finish(&home, json!({"argv": ["/no/such/program"]}), "failed");
    finish(&home, json!({"command": gate.wait(), "timeout_secs": 1}), "timed_out");
    finish(&home, json!({"command": "yes", "task_bytes": 4096}), "output_limit");
    finish(&home, json!({"command": "seq 1 100000", "task_bytes": 65536, "overflow": "keep_tail"}), "succeeded");
    finish(&home, json!({"command": "exit 4", "restart": {"on": "failure", "max": 1}}), "failed");
    let skipped = finish(&home, json!({"command": "true", "after": [failed]}), "skipped");
    finish(&home, json!({"command": "true", "after": [skipped]}), "skipped");
    let cancelled = http.start(json!({"command": gate.wait(), "session": "done"}));
    assert_eq!(http.post(&format!("/v1/tasks/{cancelled}/stop"), json!({})).json(200)["status"], "cancelled");
    let run = http.post("/v1/fusions", json!({"question": "North?", "cwd": home.dir()})).json(201);
    assert_eq!(http.result(run["id"].as_str().unwrap())["output"], "merged\n");
    let settings = json!({"slots": 3, "task_bytes": 100_000, "session_bytes": 9_000_000, "evict": false});
    http.put("/v1/sessions/done", settings).json(200);
    http.put("/v1/sessions/narrow", json!({"slots": 1, "lease_secs": 3600})).json(200);

    upgrade_and_compare(&home);

    assert_eq!(finish(&home, keyed, "succeeded"), succeeded, "the idempotency key is still known");
    let again = http.post(&format!("/v1/tasks/{succeeded}/rerun"), json!({})).json(201);
    assert_eq!(http.result(again["id"].as_str().unwrap())["output"], "héllo\n[stderr]\naside\n");
    assert!(home.run(&["inbox", "--session", "done", "--max-chars", "100000"]).ok().contains(&failed));
}

#[test]
fn queued_waiting_and_restarting_tasks_go_on_from_where_they_were() {
    let Some(released) = Released::get() else { return };
    let home = Home::new();
    released.serve(&home);
    let (http, gate) = (home.http(), home.gate());
    http.put("/v1/sessions/narrow", json!({"slots": 1})).json(200);
    let running = http.start(json!({"command": gate.wait(), "session": "narrow"}));
    let queue = |word: &str| {
        let command = format!("echo {word} >>order");
        http.start(json!({"command": command, "cwd": home.dir(), "session": "narrow", "queue": true}))
    };
    let queued = [queue("first"), queue("second")];
    let waiting = http.start(json!({"command": "echo after", "after": [running]}));
    let restart = json!({"on": "failure", "max": 3, "backoff_secs": 300});
    let in_backoff = http.start(json!({"command": "echo attempt; exit 2", "restart": restart}));
    eventually("it waits to restart", || home.status(&in_backoff)["restart_at"].is_string());
    assert_eq!([&queued[0], &queued[1], &waiting].map(|id| home.status(id)["status"].clone()), ["queued"; 3]);

    upgrade_and_compare(&home);

    gate.release();
    assert_eq!([&running, &queued[0], &queued[1], &waiting].map(|id| home.wait(id)), [0; 4]);
    assert_eq!(fs::read_to_string(home.dir().join("order")).unwrap(), "first\nsecond\n");
    assert_eq!(home.log(&waiting), "after\n");
    assert_eq!(http.post(&format!("/v1/tasks/{in_backoff}/stop"), json!({})).json(200)["status"], "cancelled");
}

#[test]
fn exit_records_give_the_results_of_tasks_that_ended_with_no_daemon() {
    let Some(released) = Released::get() else { return };
    let home = Home::new();
    released.serve(&home);
    let (exit_gate, signal_gate) = (home.gate(), home.gate());
    let exited = home.start(&format!("echo before; {}; echo after; exit 7", exit_gate.wait()));
    let signalled = home.start(&format!("{}; kill -USR1 $$", signal_gate.wait()));
    home.crash();
    exit_gate.release();
    signal_gate.release();
    for id in [&exited, &signalled] {
        eventually("the exit record is written", || home.root().join(format!("keepers/{id}.exit")).exists());
    }

    home.serve();
    let expected = json!({"status": "failed", "exit_code": 7, "output": "before\nafter\n", "capture_complete": true});
    assert_keeps(&expected, &home.http().result(&exited), "the task that exited");
    assert_keeps(&json!({"status": "failed", "signal": "USR1"}), &home.http().result(&signalled), "the other task");
}

#[test]
fn an_unfinished_fusion_run_goes_on_and_calls_no_model_twice() {
    let Some(released) = Released::get() else { return };
    let home = Home::new();
    let (gate, merger) = (home.gate(), home.pids());
    home.configure(fusion_config(&format!("{}; {}", merger.publish("$$"), gate.wait())));
    released.serve(&home);
    let run = home.http().post("/v1/fusions", json!({"question": "North?", "cwd": home.dir()})).json(201);
    merger.wait_for(1);
    home.crash();

    home.serve();
    gate.release();
    let result = home.http().result(run["id"].as_str().unwrap());
    assert_eq!([&result["status"], &result["output"]], ["succeeded", "merged\n"]);
    assert_eq!(fs::read_to_string(home.dir().join("calls")).unwrap().lines().count(), 5);
}
