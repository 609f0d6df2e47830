//! The daemon is killed at each single step between a request and its stored result.

use std::fs;

use serde_json::json;

use super::*;
use crate::support::Home;

fn runs(home: &Home) -> String {
    fs::read_to_string(home.dir().join("runs")).unwrap_or_default()
}

#[test]
fn a_start_that_is_retried_runs_once_with_its_true_result() {
    for point in ["recorded", "bound", "forked", "spec-sent", "greeted", "finished", "settled", "released"] {
        let home = Home::new();
        let daemon = serve_until(&home, point);
        let request =
            json!({"command": "echo ran >>runs; seq 50000; exit 5", "cwd": home.dir(), "idempotency_key": "k"});
        try_post(&home, "/v1/tasks", &request);
        daemon.wait_gone();

        home.serve();
        let id = try_post(&home, "/v1/tasks", &request).unwrap()["id"].as_str().unwrap().to_owned();
        assert_eq!(home.http().result(&id)["exit_code"], 5, "{point}");
        assert_eq!((notices(&home), completions(&home)), (1, vec![id.clone()]), "{point}");
        assert_eq!((runs(&home), home.log(&id)), ("ran\n".into(), numbers(1, 50_000)), "{point}");
    }
}

#[test]
fn an_attached_start_that_was_never_launched_is_started_by_its_retry() {
    for point in ["recorded", "bound", "forked"] {
        let home = Home::new();
        let daemon = serve_until(&home, point);
        let request =
            json!({"command": "echo ran >>runs", "cwd": home.dir(), "idempotency_key": "k", "wait_secs": 600});
        assert_eq!(try_post(&home, "/v1/tasks", &request), None);
        daemon.wait_gone();

        home.serve();
        assert_eq!(try_post(&home, "/v1/tasks", &request).unwrap()["status"], "succeeded", "{point}");
        assert_eq!((runs(&home), notices(&home)), ("ran\n".into(), 0), "{point}");
    }
}

#[test]
fn a_task_is_cancelled_with_no_daemon_unless_its_keeper_was_told_of_the_hand_back() {
    let home = Home::new();
    let (gate, unknown, known) = (home.gate(), home.pids(), home.pids());
    let request = |line: String, wait_secs| json!({"command": line, "wait_secs": wait_secs});
    home.serve();
    let _attached = home.http().open(
        "POST",
        "/v1/tasks",
        request(format!("{}; sleep 600", unknown.publish("$$")), 600).to_string(),
    );
    let line = format!("{}; {}; exit 4", known.publish("$$"), gate.wait());
    let handed_back = home.http().post("/v1/tasks", request(line, 0)).json(201);
    let (unknown, known) = (unknown.wait_for(1).remove(0), known.wait_for(1).remove(0));
    home.crash();
    unknown.wait_gone();
    assert!(known.is_alive());

    home.serve();
    gate.release();
    assert_eq!(home.http().result(handed_back["id"].as_str().unwrap())["exit_code"], 4);
    let first = home.http().get("/v1/tasks").json(200)["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|task| task["id"] != handed_back["id"])
        .cloned();
    assert_eq!(home.http().result(first.unwrap()["id"].as_str().unwrap())["status"], "cancelled");
    assert_eq!(notices(&home), 1);
}

#[test]
fn a_stop_that_was_recorded_is_finished_and_wins_over_a_later_exit() {
    for (point, exits_meanwhile) in [("stop-recorded", false), ("stop-recorded", true), ("cause-recorded", false)] {
        let home = Home::new();
        let (daemon, gate, pids) = (serve_until(&home, point), home.gate(), home.pids());
        let id = home.start(&format!("{}; {}", pids.publish("$$"), gate.wait()));
        let keeper = keeper_of(&pids.wait_for(1)[0]);
        assert_eq!(try_post(&home, &format!("/v1/tasks/{id}/stop"), &json!({})), None);
        daemon.wait_gone();
        assert_eq!(pids.alive().len(), 1, "no signal comes before the record");
        if exits_meanwhile {
            gate.release();
            keeper.wait_gone();
        }
        home.serve();
        assert_eq!(home.http().result(&id)["status"], "cancelled", "{point}");
        pids.assert_gone();
    }
}

#[test]
fn an_overflow_is_cut_at_its_byte_wherever_the_crash_falls() {
    for point in ["cause-recorded", "log-cut"] {
        let home = Home::new();
        let (daemon, gate) = (serve_until(&home, point), home.gate());
        let id = home.start_with(&["--task-bytes", "1000"], &format!("{}; seq 1000", gate.wait()));
        gate.release();
        daemon.wait_gone();
        home.serve();
        assert_eq!(home.http().result(&id)["status"], "output_limit", "{point}");
        assert_eq!(home.log(&id), numbers(1, 1000)[..1000]);
    }
}

#[test]
fn a_shared_task_stays_shared_when_its_restart_is_repeated_after_a_crash() {
    for point in ["stop-recorded", "finished", "recorded"] {
        let home = Home::new();
        let line = home.gate().wait();
        home.serve();
        let [old, same] = ["owner", "sharer"].map(|name| home.start_with(&["--reuse", "--session", name], &line));
        assert_eq!(old, same);
        home.crash();

        let daemon = serve_until(&home, point);
        let restart = || try_post(&home, &format!("/v1/tasks/{old}/restart"), &json!({"idempotency_key": "k"}));
        restart();
        daemon.wait_gone();
        home.serve();
        assert_eq!(home.http().result(&old)["status"], "cancelled");
        assert_eq!(restart().unwrap()["reused_by"], json!(["sharer"]), "{point}");
    }
}
