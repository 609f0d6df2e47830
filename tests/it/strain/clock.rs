use std::fs;

use serde_json::{Value, json};

use super::assert_runs_tasks;
use crate::support::{Client, Home, Process, eventually};

const YEAR: i64 = 365 * 86_400;

/// A daemon whose wall clock, and that of its keepers, the test can set.
fn served(config: &str) -> (Home, Client) {
    let home = Home::with_config(config);
    home.serve_as(home.command(&["serve"]).env("TASKWARD_CLOCK_ERROR", home.dir().join("clock")));
    let api = home.http();
    (home, api)
}

fn set_clock(home: &Home, error_secs: i64) {
    fs::write(home.dir().join("next"), error_secs.to_string()).unwrap();
    fs::rename(home.dir().join("next"), home.dir().join("clock")).unwrap();
}

fn year(time: &Value) -> i32 {
    time.as_str().unwrap()[..4].parse().unwrap()
}

#[test]
fn a_jump_either_way_moves_no_deadline_and_lapses_no_lease() {
    for jump in [10 * YEAR, -10 * YEAR] {
        let (home, api) = served("");
        let gate = home.gate();
        api.put("/v1/sessions/leased", json!({"lease_secs": 3600})).json(200);
        let patient = api.start(json!({"command": gate.wait(), "session": "leased", "idle_timeout_secs": 3600}));
        let brief = api.start(json!({"command": "sleep 600", "timeout_secs": 1}));

        set_clock(&home, jump);
        let later = api.result(&api.start(json!({"command": "true", "session": "other"})));
        api.delete("/v1/sessions/other").json(200);
        assert_eq!(api.result(&brief)["status"], "timed_out");

        gate.release();
        let patient = api.result(&patient);
        assert_eq!(patient["status"], "succeeded", "{patient}");
        assert!(patient["ended_at"].as_str() >= patient["started_at"].as_str(), "{patient}");
        assert!((year(&later["created_at"]) - year(&patient["created_at"])).abs() >= 9, "the clock has not moved");
    }
}

#[test]
fn a_step_back_does_not_turn_a_timeout_into_a_success() {
    for (launcher, crashes) in [("keeper", false), ("direct", false), ("keeper", true)] {
        let (home, api) = served("");
        let (gate, pids) = (home.gate(), home.pids());
        let line =
            format!("trap 'touch leaving; {}; exit 0' TERM; sleep 600 & {}; wait", gate.wait(), pids.publish("$$"));
        let id = api.start(json!({"command": line, "cwd": home.dir(), "launcher": launcher, "grace_secs": 3600}));
        let parent = Process::open(pids.wait_for(1)[0].stat(4).unwrap().parse().unwrap());
        api.patch(&format!("/v1/tasks/{id}"), json!({"timeout_secs": 1})).json(200);
        eventually("the task has timed out", || home.dir().join("leaving").exists());
        if crashes {
            home.crash();
        }
        set_clock(&home, -3600);
        gate.release();
        if crashes {
            parent.wait_gone();
            home.serve();
        }
        let ended = api.result(&id);
        assert_eq!((&ended["status"], &ended["exit_code"]), (&json!("timed_out"), &json!(0)), "{launcher}: {ended}");
    }
}

#[test]
fn a_notice_whose_reader_died_comes_back_though_the_clock_was_set_back() {
    let (home, api) = served("");
    let id = api.start(json!({"command": "true"}));
    let claim = || api.post("/v1/sessions/default/inbox/claim", json!({"wait_secs": 50, "lease_secs": 1})).json(200);
    assert_eq!(claim()["notices"][0]["task"]["id"], id);
    set_clock(&home, -1800);
    assert_eq!(claim()["notices"][0]["task"]["id"], id);
}

#[test]
fn retention_goes_on_through_a_jump_either_way_and_takes_no_result_early() {
    for jump in [YEAR, -YEAR] {
        let (home, api) = served("[limits]\nretention = \"3s\"");
        let is_kept = |id: &str| api.get(&format!("/v1/tasks/{id}")).status == 200;
        let first = api.start(json!({"command": "true", "wait_secs": 50}));
        let began = std::time::Instant::now();
        let second = api.start(json!({"command": "sleep 1.5", "wait_secs": 50}));
        set_clock(&home, jump);
        assert_runs_tasks(&api);
        if jump < 0 {
            // What was settled before stays until the clock has caught up, and holds nothing else back.
            eventually("the newest result has expired", || api.get("/v1/tasks").json(200)["total"].as_u64() < Some(3));
            continue;
        }
        eventually("both results have expired", || !is_kept(&first) && !is_kept(&second));
        assert!(began.elapsed().as_secs_f64() >= 4.4, "the second went with the first, after {:?}", began.elapsed());
    }
}
