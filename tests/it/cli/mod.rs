//! The command line, verb by verb, and how its client starts the daemon and reconnects.

mod attached;
mod autostart;
mod chains;
mod ensure_daemon;
mod logs;
mod manage;
mod notices;
mod packaging;
mod ready;
mod reconnect;
mod restart;
mod run;
mod sessions;
mod usage;
mod wait;
mod watch;

use serde_json::Value;

use crate::support::{BINARY, Home, Ran, Run, Running, eventually};

/// Asserts one of Taskward's own failures, whose message has `text`.
#[track_caller]
fn assert_refused(ran: Ran, text: &str) {
    let ran = ran.exits(125);
    assert!(ran.stderr.contains(text) && ran.stdout.is_empty(), "expected only {text:?} on stderr: {ran:?}");
}

/// Runs a bash line in which `$T` is the real binary.
#[track_caller]
fn shell(home: &Home, line: &str) -> Ran {
    home.program("bash").args(["-c", line]).env("T", BINARY).run()
}

/// Starts a client, and returns once it sleeps with a connection to the daemon.
#[track_caller]
fn begin_blocked(home: &Home, args: &[&str]) -> Running {
    let client = home.command(args).begin();
    eventually("the client is connected and asleep", || {
        assert!(client.process.is_alive(), "it has exited: {}", client.stderr());
        client.process.sockets() > 0 && client.process.stat(3).as_deref() == Some("S")
    });
    client
}

/// Waits for a task's end, and leaves its notice in the inbox.
#[track_caller]
fn await_end(home: &Home, task: &str) {
    eventually("the task has ended", || !home.status(task)["ended_at"].is_null());
}

#[track_caller]
fn start_and_end(home: &Home, flags: &[&str], line: &str) -> String {
    let task = home.start_with(flags, line);
    await_end(home, &task);
    task
}

/// The tasks whose notices are in the default session's inbox.
#[track_caller]
fn unread(home: &Home) -> Vec<String> {
    let inbox = home.run(&["inbox", "--peek", "--json"]).json();
    inbox["notices"].as_array().unwrap().iter().map(|notice| id_of(&notice["task"])).collect()
}

#[track_caller]
fn listed(home: &Home, flags: &[&str]) -> Vec<String> {
    ids(&home.run(&[&["list", "--json"], flags].concat()).json())
}

fn ids(reply: &Value) -> Vec<String> {
    reply["tasks"].as_array().unwrap().iter().map(id_of).collect()
}

fn id_of(task: &Value) -> String {
    task["id"].as_str().unwrap().to_owned()
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

const NONE: [&str; 0] = [];
