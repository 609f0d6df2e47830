//! A client that needs more than the running daemon has.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::sync::mpsc;
use std::{fs, thread};

use serde_json::json;

use crate::support::{BINARY, Home, Process, Released, Run};

/// Locks came after the first release.
const NEEDS_TODAYS_DAEMON: [&str; 6] = ["run", "--wait", "--lock", "db", "--", "echo locked"];

/// Starts a task through the released program, which starts its own daemon.
fn start_with_release(released: &Released, home: &Home, args: &[&str]) -> String {
    released.command(home, &[&["run"], args].concat()).run().ok().trim_end().to_owned()
}

#[test]
fn an_older_daemon_is_replaced_only_when_a_call_needs_it_and_its_tasks_and_waits_go_on() {
    let Some(released) = Released::get() else { return };
    let home = Home::new();
    let gate = home.gate();
    let task = start_with_release(released, &home, &["--", &format!("echo before; {}; echo after", gate.wait())]);
    let queued = start_with_release(released, &home, &["--after", &task, "--", "true"]);
    let old = Process::open(home.daemon_pid().unwrap());
    let follower = home.command(&["logs", "--follow", &task]).begin();
    follower.wait_for_stdout("before");
    assert_eq!(home.run(&["run", "--wait", "--", "echo plain"]).ok(), "plain\n");
    let found = home.run(&["ensure-daemon"]).json();
    assert_eq!(json!([found["api_level"], found["outdated"], found["replaced"]]), json!([1, true, false]));
    assert!(old.is_alive());

    let racing: Vec<_> = (0..4).map(|_| home.command(&NEEDS_TODAYS_DAEMON).begin()).collect();
    racing.into_iter().for_each(|client| assert_eq!(client.finish().ok(), "locked\n"));
    assert!(!old.is_alive());
    let new = home.daemon_pid();
    gate.release();
    assert_eq!(follower.finish().ok(), "before\nafter\n");
    assert_eq!(home.wait(&queued), 0);

    assert_eq!(released.command(&home, &["run", "--wait", "--", "echo old"]).run().ok(), "old\n");
    assert_eq!(home.run(&["ensure-daemon", "--replace-older"]).json()["replaced"], false);
    assert_eq!(home.daemon_pid(), new);
}

#[test]
fn a_daemon_that_someone_started_by_hand_is_not_replaced_and_the_error_says_what_to_do() {
    let Some(released) = Released::get() else { return };
    let home = Home::new();
    let old = released.serve(&home);
    let refusal = home.run(&NEEDS_TODAYS_DAEMON).exits(125).stderr;
    assert!(refusal.contains("restart it with this program") && refusal.contains("`locks`"), "{refusal}");
    assert!(home.run(&["ensure-daemon", "--replace-older"]).exits(125).stderr.contains("restart it"));
    assert!(old.is_alive());
}

#[test]
fn a_daemon_is_not_replaced_while_a_task_would_end_with_it() {
    let Some(released) = Released::get() else { return };
    let home = Home::new();
    released.command(&home, &["list"]).run().ok();
    let task = home.http().start(json!({"argv": ["sleep", "600"], "survive": false}));
    let refusal = home.run(&NEEDS_TODAYS_DAEMON).exits(125).stderr;
    assert!(refusal.contains(&format!("task {task} would end with it")), "{refusal}");
    assert_eq!(home.status(&task)["status"], "running");

    home.run(&["stop", &task]).ok();
    let found = home.run(&["ensure-daemon", "--replace-older"]).json();
    assert_eq!(json!([found["outdated"], found["replaced"]]), json!([false, true]));
}

#[test]
fn a_task_does_not_replace_the_daemon_that_runs_it() {
    let Some(released) = Released::get() else { return };
    let home = Home::new();
    let task = start_with_release(released, &home, &[&["--", BINARY][..], &NEEDS_TODAYS_DAEMON].concat());
    let old = Process::open(home.daemon_pid().unwrap());
    assert_eq!(home.http().result(&task)["exit_code"], 125);
    assert!(home.log(&task).contains("outside the task after `taskward shutdown`"), "{}", home.log(&task));
    assert!(old.is_alive());
}

#[test]
fn a_newer_daemon_is_never_replaced() {
    let home = Home::new();
    fs::create_dir_all(home.root()).unwrap();
    let socket = home.root().join("api.sock");
    let (listener, (sender, requests)) = (UnixListener::bind(&socket).unwrap(), mpsc::channel());
    // A stand-in for a later release, which refuses all but the question of its level.
    thread::spawn(move || {
        for mut connection in listener.incoming().flatten() {
            let lines = BufReader::new(&connection).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let (status, body) = if head[0].starts_with("GET /healthz") {
                (200, json!({"status": "ok", "version": "9.0.0", "api_level": 1000}))
            } else {
                (400, json!({"error": {"code": "invalid_request", "message": "not like that"}}))
            };
            sender.send(head[0].clone()).unwrap();
            write!(connection, "HTTP/1.0 {status} -\r\n\r\n{body}").unwrap();
        }
    });
    let (listed, ensured) = (home.run(&["list"]), home.run(&["ensure-daemon", "--replace-older"]));
    fs::remove_file(socket).unwrap();
    assert!(listed.exits(125).stderr.contains("not like that"));
    assert_eq!(ensured.json()["replaced"], false);
    assert!(requests.try_iter().all(|request| request.starts_with("GET ")));
    assert!(!home.root().join("stopped").exists());
}
