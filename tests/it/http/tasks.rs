use std::path::Path;

use serde_json::{Value, json};

use super::{path_of, result, run, served, served_with, start};

#[test]
fn a_wait_returns_the_true_result_and_the_end_of_the_output() {
    let (_home, api) = served();
    let task =
        start(&api, json!({"command": "printf %s \"$WORD\"; exit 3", "env": {"WORD": "abcdef"}, "notice_chars": 4}));
    let ended = api.call("POST", &format!("{task}/wait"), "").json(200);
    let shown = json!([ended["status"], ended["exit_code"], ended["output"], ended["output_cut"]]);
    assert_eq!(shown, json!(["failed", 3, "cdef", 2]));
    assert_eq!(api.get(&task).json(200)["ended_at"], ended["ended_at"]);
}

#[test]
fn a_wait_that_runs_out_or_is_dropped_leaves_the_task_running() {
    let (home, api) = served();
    let gate = home.gate();
    let task = start(&api, json!({"command": gate.wait()}));
    let wait = format!("{task}/wait");
    drop(api.open("POST", &wait, ""));
    for secs in [0.0, 0.01] {
        assert_eq!(api.post(&wait, json!({"timeout_secs": secs})).json(200)["status"], "running");
    }
    gate.release();
    assert_eq!(api.post(&wait, json!({"timeout_secs": 1e300})).json(200)["status"], "succeeded");
}

#[test]
fn a_task_is_found_by_prefix_or_by_its_name_in_a_session() {
    let (_home, api) = served();
    let task = run(&api, json!({"command": "echo hi", "name": "a/b ü?", "session": "x&y z"}));
    let (named, session) = ("/v1/tasks/a%2Fb%20%C3%BC%3F", "?session=x%26y+z");
    assert_eq!(path_of(&api.get(&task[..task.len() - 4]).json(200)), task);
    assert_eq!(path_of(&api.get(&format!("{named}{session}")).json(200)), task);
    assert_eq!(api.get(&format!("{named}/log{session}")).text(), "hi\n");
    assert_eq!(api.get(&format!("{named}/output{session}")).json(200)["text"], "hi\n");
    assert_eq!(path_of(&api.post(&format!("{named}/wait{session}"), json!({})).json(200)), task);
    assert!(api.get(named).error(404, "unknown_task").contains("a/b ü?"));
    api.get(&format!("{named}?session=other")).error(404, "unknown_task");
}

#[test]
fn a_list_is_filtered_and_paged_newest_first() {
    let (_home, api) = served();
    let tasks = [("true", "a"), ("false", "a"), ("true", "b")]
        .map(|(command, session)| run(&api, json!({"command": command, "session": session})));
    let listed = |query: &str| -> Vec<_> {
        api.get(&format!("/v1/tasks?{query}")).json(200)["tasks"].as_array().unwrap().iter().map(path_of).collect()
    };
    assert_eq!(listed("session=a"), [tasks[1].clone(), tasks[0].clone()]);
    assert_eq!(listed("status=failed"), tasks[1..2]);
    assert_eq!(listed(&format!("limit=1&before={}", tasks[2].rsplit('/').next().unwrap())), tasks[1..2]);
    let page = api.get("/v1/tasks?limit=2").json(200);
    assert_eq!(json!([page["total"], page["omitted"], page["running"]]), json!([3, 1, 0]));
}

#[test]
fn a_stop_replies_once_the_processes_are_gone() {
    let (home, api) = served();
    let pids = home.pids();
    let task = start(&api, json!({"command": format!("sleep 600 & {}; wait", pids.publish("$!"))}));
    pids.wait_for(1);
    let stopped = api.post(&format!("{task}/stop"), json!({})).json(200);
    pids.assert_gone();
    assert_eq!(stopped["status"], "cancelled");
    assert_eq!(api.post(&format!("{task}/stop"), json!({})).json(200), stopped);
}

#[test]
fn a_running_task_takes_a_new_timeout_and_a_signal_and_only_then_a_delete() {
    let (_home, api) = served();
    let task = start(&api, json!({"argv": ["sleep", "600"]}));
    assert_eq!(api.patch(&task, json!({"timeout_secs": 900})).json(200)["timeout_secs"], 900);
    api.delete(&task).error(409, "conflict");
    api.post(&format!("{task}/signal"), json!({"signal": "USR1"})).json(200);
    assert_eq!(result(&api, &task)["signal"], "USR1");
    let removed = api.delete(&task).json(200);
    assert!(!Path::new(removed["log_path"].as_str().unwrap()).exists());
    api.get(&task).error(404, "unknown_task");
}

#[test]
fn a_rerun_is_a_new_task_with_the_same_request() {
    let (_home, api) = served();
    let first = run(&api, json!({"command": "echo $WORD", "env": {"WORD": "again"}}));
    let second = path_of(&api.post(&format!("{first}/rerun"), json!({})).json(201));
    assert_ne!(second, first);
    assert_eq!(result(&api, &second)["output"], "again\n");
}

#[test]
fn a_clean_removes_only_what_its_filter_names() {
    let (_home, api) = served();
    let [kept, cleaned] = ["false", "true"].map(|command| run(&api, json!({"command": command})));
    assert_eq!(api.post("/v1/clean", json!({"status": "succeeded"})).json(200), json!({"removed": 1}));
    assert_eq!([api.get(&kept).status, api.get(&cleaned).status], [200, 404]);
}

#[test]
fn a_full_house_refuses_or_queues_as_asked() {
    let (home, api) = served_with("[limits]\nslots = 1\nqueue = 1");
    let gate = home.gate();
    start(&api, json!({"command": gate.wait(), "name": "the-holder"}));
    let request = |queue: bool| -> Value { json!({"command": "true", "queue": queue}) };
    assert!(api.post("/v1/tasks", request(false)).error(429, "slots_full").contains("the-holder"));
    let queued = api.post("/v1/tasks", request(true)).json(201);
    assert_eq!(queued["status"], "queued");
    api.post("/v1/tasks", request(true)).error(429, "queue_full");
    gate.release();
    assert_eq!(result(&api, &path_of(&queued))["status"], "succeeded");
}

#[test]
fn a_whole_number_may_be_written_with_a_zero_fraction() {
    let (_home, api) = served();
    let body = r#"{"command": "true", "timeout_secs": 30.0, "nice": 1e1, "pty": {"rows": 30.0, "cols": 90}}"#;
    assert_eq!(api.call("POST", "/v1/tasks", body).json(201)["timeout_secs"], 30);
    for (body, cause) in [
        (r#"{"command": "true", "timeout_secs": 30.0, "grace_secs": 0.5}"#, "grace_secs"),
        (r#"{"command": "true", "timeout_secs": 30.0, "colour": 1}"#, "colour"),
        (r#"{"command": "true", "timeout_secs": -30.0}"#, "not negative"),
        (r#"{"command": "true", "timeout_secs": 1e300}"#, "whole number"),
    ] {
        let message = api.call("POST", "/v1/tasks", body).error(400, "invalid_request");
        assert!(message.contains(cause), "{body}: {message}");
    }
}

#[test]
fn the_error_for_an_unknown_name_mentions_the_session_only_where_none_was_given() {
    let (_home, api) = served();
    api.start(json!({"command": "true", "name": "db"}));
    let mentions_it = |path| api.get(path).error(404, "unknown_task").contains("?session=");
    assert!(mentions_it("/v1/tasks/db-server") && mentions_it("/v1/tasks/db-server/output"));
    assert!(!mentions_it("/v1/tasks/db-server?session=other") && !mentions_it("/v1/tasks/0123456789ab"));
}

#[test]
fn a_list_can_be_filtered_by_a_label() {
    let (home, api) = served();
    let start = |labels| api.start(json!({"command": "true", "labels": labels}));
    let (first, odd) = (start(json!({"job": "a", "ci": "yes"})), start(json!({"job": "a=b'%", "x.y": ""})));
    let (last, _unlabelled) = (start(json!({"job": "a"})), start(json!({})));
    let found = |query: &str| {
        let list = api.get(&format!("/v1/tasks?{query}")).json(200);
        json!([list["tasks"].as_array().unwrap().iter().map(|task| &task["id"]).collect::<Vec<_>>(), list["total"]])
    };
    assert_eq!(found("label=job=a"), json!([[last, first], 2]));
    assert_eq!(found("label=job&limit=2"), json!([[last, odd], 3]));
    assert_eq!(found("label=job%3Da%3Db'%25"), json!([[odd], 1]));
    assert_eq!(found("label=x.y=&session=default&untold=true"), json!([[odd], 1]));
    assert_eq!(found("label=job=b"), json!([[], 0]));
    let listed = home.run(&["list", "--label", "ci=yes"]).ok();
    assert!(listed.contains(&first) && !listed.contains(&last), "{listed}");
}
