//! The portable back end, and kernels that lack a call. The other areas run against that back end too: see `main.rs`.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod missing_calls;
#[cfg(target_os = "linux")]
mod network_home;

use std::fs;
use std::time::Instant;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{HANG, Home, Run, eventually, is_portable};

fn serve_portably(home: &Home) {
    home.serve_as(home.command(&["serve"]).env("TASKWARD_PORTABLE", "1"));
}

fn counted(last: u32) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}

#[test]
fn each_task_shows_its_containment_and_keeps_it_under_a_daemon_of_the_other_kind() {
    let home = Home::new();
    let gate = home.gate();
    let usual = home.start(&format!("{}; seq 50000", gate.wait()));
    let direct = home.start_with(&["--launcher=direct"], "true");
    assert_eq!(home.wait(&direct), 0);
    home.crash();
    serve_portably(&home);
    let portable = home.start(&format!("{}; seq 50000", gate.wait()));
    let queued = home.start_with(&["--after", &portable], "true");
    assert!(
        home.run(&["status", &portable]).ok().lines().any(|line| line.split_whitespace().eq(["containment", "group"]))
    );
    assert_eq!(home.status(&queued)["containment"], json!(null));
    home.crash();
    home.serve();

    gate.release();
    gate.release();
    let own_kind = if is_portable() { "group" } else { "subreaper" };
    for (task, containment) in [(&usual, own_kind), (&portable, "group"), (&direct, "group"), (&queued, own_kind)] {
        assert_eq!((home.wait(task), &home.status(task)["containment"]), (0, &json!(containment)));
    }
    assert!(home.log(&usual) == counted(50_000) && home.log(&portable) == counted(50_000));
}

#[test]
fn each_of_session_descent_and_id_is_enough_to_be_stopped_and_a_process_with_none_is_left_alone() {
    if !crate::support::require("setsid", "util-linux") {
        return;
    }
    let home = Home::new();
    let (ours, unproved) = (home.pids(), home.pids());
    serve_portably(&home);
    let publish = ours.publish("$$");
    fs::write(home.dir().join("ours"), format!("{publish}; exec sleep 600")).unwrap();
    fs::write(home.dir().join("unproved"), format!("{}; exec sleep 600", unproved.publish("$$"))).unwrap();
    let bare = "env -i PATH=\"$PATH\"";
    let task = home.start(&format!(
        "(set -m; {bare} sh ours &); (setsid sh ours &); ({bare} setsid sh unproved &); {bare} setsid sh ours & echo up; wait"
    ));
    ours.wait_for(3);
    let stranger = unproved.wait_for(1).remove(0);
    eventually("the parents have gone", || home.log(&task) == "up\n");
    home.run(&["stop", &task]).ok();
    ours.assert_gone();
    assert!(stranger.is_alive());
}

#[test]
fn kills_of_the_daemon_during_a_flood_lose_and_repeat_no_output() {
    const ROUNDS: u32 = 10;
    const LINES: u32 = 300_000;
    let (home, mut logged) = (Home::new(), 0);
    let gate = home.gate();
    serve_portably(&home);
    let round = format!("{}; seq $((n * {LINES} + 1)) $((n * {LINES} + {LINES}))", gate.wait());
    let task = home.start(&format!("for n in $(seq 0 {}); do {round}; done", ROUNDS - 1));
    let log = home.root().join(format!("logs/{task}.log"));
    for round in 0..ROUNDS {
        gate.release();
        // With no pause, as the flood is brief.
        let began = Instant::now();
        while log.metadata().unwrap().len() <= logged {
            assert!(began.elapsed() < HANG, "the flood has not begun");
        }
        home.crash();
        serve_portably(&home);
        logged += (round * LINES + 1..=round * LINES + LINES).map(|number| u64::from(number.ilog10()) + 2).sum::<u64>();
        eventually("the round is logged", || log.metadata().unwrap().len() >= logged);
    }
    assert_eq!(home.wait(&task), 0);
    let status = home.status(&task);
    assert_eq!((&status["bytes"], &status["capture_complete"]), (&json!(logged), &json!(true)));
    assert!(fs::read_to_string(&log).unwrap() == counted(ROUNDS * LINES));
}

#[test]
fn the_daemon_logs_the_rest_when_the_keeper_that_did_is_killed() {
    let home = Home::new();
    let keepers = home.pids();
    serve_portably(&home);
    let task =
        home.start(&format!("trap 'echo bye; exit' TERM; echo hello; {}; sleep 600 & wait", keepers.publish("$PPID")));
    eventually("it has begun", || home.log(&task) == "hello\n");
    keepers.wait_for(1)[0].signal(Signal::KILL);
    home.wait(&task);
    let status = home.status(&task);
    assert_eq!((&status["status"], &status["capture_complete"]), (&json!("lost"), &json!(true)), "{status}");
    assert_eq!(home.log(&task), "hello\nbye\n");
}

#[test]
fn a_log_with_no_holes_keeps_its_end_in_one_file_and_goes_whole() {
    let home = Home::new();
    serve_portably(&home);
    let task = home.start_with(&["--overflow=keep_tail", "--task-bytes=64KiB"], "seq 200000");
    assert_eq!(home.wait(&task), 0);
    let (status, logs) = (home.status(&task), home.root().join("logs"));
    let kept = &counted(200_000)[status["first_offset"].as_u64().unwrap() as usize..];
    assert!((32 << 10..=64 << 10).contains(&kept.len()));
    assert!(home.log(&task) == kept && fs::read_to_string(status["log_path"].as_str().unwrap()).unwrap() == kept);
    assert_eq!(fs::read_dir(logs.join(format!("{task}.log.d"))).unwrap().count(), 1);
    home.run(&["clean"]).ok();
    assert_eq!(fs::read_dir(logs).unwrap().count(), 0);
}

#[test]
fn a_home_whose_sockets_have_too_long_a_path_works() {
    let home = Home::named("long-".repeat(30));
    let ran = home.command(&["run", "--wait", "--", "echo well"]).env("TASKWARD_PORTABLE", "1").run();
    assert_eq!(ran.ok(), "well\n");
}

#[test]
fn a_question_is_taken_for_a_prompt_and_a_quiet_task_is_not() {
    let home = Home::new();
    serve_portably(&home);
    let quiet = home.start_with(&["--pty"], "echo working; sleep 600");
    let asking = home.start_with(&["--pty"], "sleep 1; printf 'Your name: '; read -r name; echo \"hello $name\"");
    eventually("it needs input", || home.status(&asking)["needs_input"]["prompt"] == "Your name:");
    assert_eq!(home.status(&quiet)["needs_input"], json!(null));
    home.http().post(&format!("/v1/tasks/{asking}/input"), json!({"text": "Ada\n"})).json(200);
    assert_eq!(home.wait(&asking), 0);
    assert!(home.log(&asking).contains("hello Ada"));
}
