//! A launch raises `task.started` once, and before the task's other events, wherever a crash falls.

use serde_json::json;

use super::*;

fn kinds_of_events(events: &[Value], id: &str) -> Vec<String> {
    let own = events.iter().filter(|event| event["task"]["id"] == id);
    own.map(|event| event["type"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_launch_that_a_crash_kept_from_the_store_is_told_by_the_next_daemon() {
    for exits_meanwhile in [false, true] {
        let home = Home::new();
        let (daemon, gate, pids) = (serve_until(&home, "launch-noted"), home.gate(), home.pids());
        let line = format!("{}; {}; exit 4", pids.publish("$$"), gate.wait());
        let request = json!({"command": line, "idempotency_key": "k"});
        try_post(&home, "/v1/tasks", &request);
        daemon.wait_gone();
        let command = pids.wait_for(1).remove(0);
        if exits_meanwhile {
            let keeper = keeper_of(&command);
            gate.release();
            keeper.wait_gone();
        }
        home.serve();
        let id = home.http().start(request);
        gate.release();
        assert_eq!(home.http().result(&id)["exit_code"], 4);
        let events: Vec<_> = events_so_far(&home).collect();
        assert_eq!(kinds_of_events(&events, &id), ["task.started", "task.finished"]);
        assert!(events.iter().all(|event| event["task"]["pid"] == command.pid), "{events:?}");
    }
}

#[test]
fn brief_tasks_are_told_in_the_order_in_which_they_started_and_each_before_its_other_events() {
    let home = Home::new();
    home.serve();
    let again = json!({"command": "false", "restart": {"on": "failure", "max": 1, "backoff_secs": 1}});
    let kinds = [
        (json!({"argv": ["true"]}), &["task.started", "task.finished"][..]),
        (json!({"argv": ["true"], "launcher": "direct"}), &["task.started", "task.finished"]),
        (json!({"argv": ["echo", "hit"], "watch": ["hit"]}), &["task.started", "task.matched", "task.finished"]),
        (again, &["task.started", "task.restarting", "task.finished"]),
    ];
    home.http().put("/v1/sessions/default", json!({"slots": 40})).json(200);
    let tasks =
        kinds.iter().cycle().take(40).map(|(request, expected)| (home.http().start(request.clone()), *expected));
    let tasks: Vec<_> = tasks.collect();
    tasks.iter().for_each(|(id, _)| drop(home.http().result(id)));

    let events: Vec<_> = events_so_far(&home).collect();
    tasks.iter().for_each(|(id, expected)| assert_eq!(kinds_of_events(&events, id), *expected));
    let started = events.iter().filter(|event| event["type"] == "task.started");
    assert!(started.map(|event| event["task"]["id"].as_str().unwrap()).eq(tasks.iter().map(|(id, _)| id)));
}

#[test]
fn a_subscriber_hears_of_each_later_start_with_no_further_call_and_of_no_earlier_one() {
    let home = Home::new();
    home.serve();
    home.http().put("/v1/sessions/default", json!({"slots": 20})).json(200);
    for _ in 0..10 {
        home.http().start(json!({"argv": ["sleep", "600"]}));
        let mut stream = home.http().open("GET", "/v1/events", "");
        stream.head();
        let later = home.http().start(json!({"argv": ["sleep", "600"]}));
        let first = std::iter::from_fn(|| stream.line()).find_map(|line| line.strip_prefix("data:")?.parse().ok());
        let first: Value = first.unwrap();
        assert_eq!((&first["type"], &first["task"]["id"]), (&json!("task.started"), &json!(later)));
    }
}
