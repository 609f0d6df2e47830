use std::fs;
use std::process::Command;

use serde_json::json;

use super::{path_of, run, served, start};
use crate::support::{Home, Process, Run, require};

/// curl's exit code for a reply that was cut short.
const PARTIAL: i32 = 18;

fn curl(home: &Home, path: &str, flags: &[&str]) -> Command {
    let mut curl = home.program("curl");
    curl.args(["-sS", "--no-buffer", "--unix-socket"]).arg(home.root().join("api.sock"));
    curl.args(flags).arg(format!("http://localhost{path}"));
    curl
}

#[test]
fn curl_starts_a_task_waits_for_it_and_reads_its_log() {
    if !require("curl", "curl") {
        return;
    }
    let (home, _) = served();
    let task = path_of(&curl(&home, "/v1/tasks", &["-d", r#"{"command": "echo a+b=c%20; exit 4"}"#]).run().json());
    assert_eq!(curl(&home, &format!("{task}/wait"), &["-X", "POST"]).run().json()["exit_code"], 4);
    assert_eq!(curl(&home, &format!("{task}/log"), &[]).run().ok(), "a+b=c%20\n");
    assert_eq!(curl(&home, &format!("{task}/log"), &["--range", "0-2"]).run().ok(), "a+b");
    assert!(curl(&home, &format!("{task}/log"), &["--head"]).run().ok().contains("content-length: 9"));

    fs::write(home.dir().join("large"), " ".repeat(3 << 20)).unwrap();
    assert_eq!(curl(&home, "/v1/tasks", &["--data-binary", "@large"]).run().json()["error"]["code"], "too_large");
}

#[test]
fn a_follow_that_a_shutdown_cuts_short_does_not_end_cleanly() {
    if !require("curl", "curl") {
        return;
    }
    let (home, api) = served();
    let gate = home.gate();
    let task = start(&api, json!({"command": format!("echo begun; {}", gate.wait())}));
    let follow = curl(&home, &format!("{task}/log?follow=true"), &[]).begin();
    follow.wait_for_stdout("begun");
    let daemon = Process::open(home.daemon_pid().unwrap());
    api.post("/v1/shutdown", json!({})).json(200);
    follow.finish().exits(PARTIAL);
    daemon.wait_gone();
}

#[test]
fn a_log_that_has_been_truncated_does_not_end_cleanly() {
    if !require("curl", "curl") {
        return;
    }
    let (home, api) = served();
    let task = run(&api, json!({"command": "head -c 900000 /dev/zero"}));
    fs::write(api.get(&task).json(200)["log_path"].as_str().unwrap(), vec![0; 600_000]).unwrap();
    for query in ["", "?follow=true"] {
        curl(&home, &format!("{task}/log{query}"), &["-o", "/dev/null"]).run().exits(PARTIAL);
    }
}
