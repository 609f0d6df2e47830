//! Tasks that restart, through crashes of the daemon.

use std::fs;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::support::eventually;

/// Counts its runs in a file, and prints its own number.
const COUNT: &str = "echo >>runs; wc -l <runs";

fn runs(home: &Home) -> usize {
    fs::read(home.dir().join("runs")).map_or(0, |runs| runs.len())
}

fn await_backoff(home: &Home, id: &str) -> Value {
    eventually("the backoff has begun", || home.status(id)["restart_at"].is_string());
    home.status(id)
}

/// The attempt in each `task.restarting` event.
fn restarts(home: &Home) -> Vec<u64> {
    let events = events_so_far(home).filter(|event| event["type"] == "task.restarting");
    events.map(|event| event["task"]["attempt"].as_u64().unwrap()).collect()
}

#[test]
fn no_attempt_is_lost_or_run_twice_wherever_the_crash_falls() {
    let between = ["attempt-ended", "backoff-recorded", "released", "backoff-over", "attempt-recorded"];
    for point in between.into_iter().chain(["bound", "forked", "spec-sent", "finished", "settled"]) {
        let home = Home::new();
        let gate = home.gate();
        home.serve();
        let line = format!("[ -e runs ] || {}; {COUNT}; exit 5", gate.wait());
        let id = start_stored(&home, &["--restart", "failure", "--restart-max", "2", "--restart-backoff", "0"], &line);
        home.crash();
        let daemon = serve_until(&home, point);
        gate.release();
        daemon.wait_gone();

        home.serve();
        let task = home.http().result(&id);
        assert_eq!((&task["exit_code"], &task["attempt"], runs(&home)), (&json!(5), &json!(3), 3), "{point}");
        assert_eq!((notices(&home), completions(&home)), (1, vec![id.clone()]), "{point}");
        assert_eq!((home.log(&id), restarts(&home)), (numbers(1, 3), vec![1, 2]), "{point}");
    }
}

#[test]
fn attempts_are_counted_truly_through_kills_at_any_moment() {
    let kills = if std::env::var_os("TASKWARD_LONG_TESTS").is_some() { 200 } else { 12 };
    let (home, mut random) = (Home::new(), fastrand::Rng::with_seed(7));
    home.serve();
    let max = (kills / 2).to_string();
    let flags = ["--restart", "always", "--restart-max", &max, "--restart-backoff", "0"];
    let ids: Vec<_> = (0..4).map(|_| home.start_with(&flags, &COUNT.replace("runs", "$TASKWARD_TASK_ID"))).collect();
    for _ in 0..kills {
        // Not a wait: it scatters the kills.
        std::thread::sleep(Duration::from_millis(random.u64(..kills as u64 * 3)));
        home.crash();
        home.serve();
    }
    for id in &ids {
        assert_eq!(home.http().result(id)["attempt"], kills / 2 + 1);
        assert_eq!(home.http().result(id)["output"], numbers(1, kills / 2 + 1));
    }
    assert_eq!((restarts(&home).len() as u32, notices(&home)), (kills / 2 * 4, 4));
}

#[test]
fn a_backoff_outlasts_a_crash_a_shutdown_and_a_reboot_and_keeps_its_time() {
    let home = Home::new();
    home.serve();
    let id = home.start_with(&["--restart", "always", "--restart-max", "1", "--restart-backoff", "1h"], COUNT);
    let before = await_backoff(&home, &id);
    home.crash();
    home.serve();
    home.run(&["shutdown"]).ok();
    home.serve();
    assert_eq!((home.status(&id), runs(&home)), (before, 1));

    home.crash();
    edit_record(&home, &id, "$.boot_id", &json!("another"));
    edit_record(&home, &id, "$.task.restart_at", &json!("2020-01-01T00:00:00Z"));
    home.serve();
    assert_eq!(home.http().result(&id)["output"], "1\n2\n");
}

#[test]
fn usage_is_summed_over_the_attempts() {
    let home = Home::new();
    home.serve();
    let line = "[ -e runs ] && exit; : >runs; for i in $(seq 100000); do :; done; exit 1";
    let id = home.start_with(&["--restart", "failure", "--restart-backoff", "0"], line);
    let last = home.http().result(&id)["usage"].clone();
    let first = &events_so_far(&home).find(|event| event["type"] == "task.restarting").unwrap()["task"]["usage"];
    assert!(last["cpu_secs"].as_f64().unwrap() > first["cpu_secs"].as_f64().unwrap(), "{first} {last}");
    assert!(last["peak_memory_bytes"].as_u64() >= first["peak_memory_bytes"].as_u64(), "{first} {last}");
}

#[test]
fn the_pauses_start_over_after_an_attempt_that_ran_for_ten_minutes() {
    for (minutes, pause_hours) in [(5, 8), (10, 1)] {
        let home = Home::new();
        let gate = home.gate();
        let id = start_stored(&home, &["--restart", "always", "--restart-backoff", "1h"], &gate.wait());
        let time = |value: &Value| humantime::parse_rfc3339(value.as_str().unwrap()).unwrap();
        let earlier = time(&home.status(&id)["deadline"]) - Duration::from_secs(minutes * 60);
        home.crash();
        edit_record(&home, &id, "$.restarts", &json!({"streak": 3, "has_run": true}));
        edit_record(&home, &id, "$.task.deadline", &json!(humantime::format_rfc3339_millis(earlier).to_string()));
        gate.release();
        home.serve();
        let task = await_backoff(&home, &id);
        let pause = time(&task["restart_at"]).duration_since(time(&task["previous_attempt"]["ended_at"]));
        assert_eq!(pause.unwrap().as_secs(), pause_hours * 3600);
    }
}

#[test]
fn a_recorded_stop_holds_in_a_backoff_and_in_an_attempt_that_was_timing_out() {
    for is_timing_out in [false, true] {
        let home = Home::new();
        let (daemon, gate) = (serve_until(&home, "stop-recorded"), home.gate());
        let flags = ["--restart", "failure", "--restart-backoff", "1h", "--grace", "1h"];
        let id = home.start_with(&flags, &format!("trap '' TERM; {COUNT}; {}; exit 1", gate.wait()));
        eventually("it runs", || runs(&home) == 1);
        if is_timing_out {
            home.http().open("PATCH", &format!("/v1/tasks/{id}"), r#"{"timeout_secs": 1}"#).finish().json(200);
            eventually("it is timing out", || home.status(&id)["stopping"] == true);
        } else {
            gate.release();
            await_backoff(&home, &id);
        }
        assert_eq!(try_post(&home, &format!("/v1/tasks/{id}/stop"), &json!({})), None);
        daemon.wait_gone();
        gate.release();
        home.serve();
        let task = home.http().result(&id);
        assert_eq!((&task["status"], &task["output"], runs(&home)), (&json!("cancelled"), &json!("1\n"), 1));
    }
}

#[test]
fn a_timeout_that_was_recorded_before_a_crash_ends_only_its_attempt() {
    let home = Home::new();
    let daemon = serve_until(&home, "cause-recorded");
    let flags = ["--restart", "failure", "--restart-backoff", "1h", "--timeout", "1"];
    let id = home.start_with(&flags, "sleep 600");
    daemon.wait_gone();
    home.serve();
    assert_eq!(await_backoff(&home, &id)["previous_attempt"]["status"], "timed_out");
    home.crash();
    home.serve();
    assert_eq!(home.status(&id)["stopping"], false);
}

#[test]
fn a_task_that_was_not_to_survive_gets_no_further_attempt() {
    let home = Home::new();
    home.serve();
    let flags = |flag: &[&'static str]| [flag, &["--restart", "always", "--restart-backoff", "1h"]].concat();
    let pausing = home.start_with(&flags(&["--no-survive"]), "true");
    let running = start_stored(&home, &flags(&["--no-survive"]), "sleep 600");
    let direct = start_stored(&home, &flags(&["--launcher", "direct"]), "sleep 600");
    await_backoff(&home, &pausing);
    home.crash();
    home.serve();
    assert_eq!(
        [pausing, running, direct].map(|id| home.http().result(&id)["status"].clone()),
        ["cancelled", "cancelled", "lost"]
    );
}

#[test]
fn an_attempt_whose_keeper_is_killed_is_swept_and_then_followed_by_another() {
    let home = Home::new();
    let pids = home.pids();
    let line = format!("{COUNT}; [ $(wc -l <runs) = 2 ] && exit; {}; exec sleep 600", pids.publish("$$"));
    let id = start_stored(&home, &["--restart", "failure", "--restart-backoff", "0"], &line);
    keeper_of(&pids.wait_for(1)[0]).signal(Signal::KILL);
    let task = home.http().result(&id);
    assert_eq!((&task["status"], &task["previous_attempt"]["status"]), (&json!("succeeded"), &json!("lost")));
    pids.assert_gone();
}
