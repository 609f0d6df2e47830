//! Several daemons and a real `nats-server`, all on loopback.

mod access;
mod cluster;
mod data_loss;
mod delivery;
mod logs;
mod nats;
mod nodes;
mod once;
mod outages;
mod refusals;
mod releases;
mod verbs;

use std::fs;
use std::path::PathBuf;

pub use nats::Nats;
use serde_json::Value;

use crate::support::{Home, eventually, eventually_some};

const POOL: &[&str] = &["--pool", "build"];
const WORKER: &str = "pools = ['build']";
const ONE_SLOT: &str = "pools = ['build']\n[limits]\nslots = 1";
/// For the tests of silence alone: on a loaded machine a node can take this long to answer.
const SHORT_SILENCE: &str = "silence = '1s'";

/// A node that has yet to be started. `rest` continues its `[fleet]` table.
fn configured(servers: &[&Nats], name: &str, rest: &str) -> Home {
    let servers: Vec<String> = servers.iter().map(|server| server.url()).collect();
    Home::with_config(format!("[fleet]\nservers = {servers:?}\nnode = {name:?}\n{rest}\n"))
}

/// A node that has joined.
pub fn node(nats: &Nats, name: &str, rest: &str) -> Home {
    let home = configured(&[nats], name, rest);
    join(&home);
    home
}

fn join(home: &Home) {
    home.serve();
    await_metric(home, "connected", 1);
}

/// The value of `taskward_fleet_NAME`.
fn metric(home: &Home, name: &str) -> u64 {
    let (all, prefix) = (home.http().get("/metrics").text(), format!("taskward_fleet_{name} "));
    let line = all.lines().find_map(|line| line.strip_prefix(&prefix));
    line.unwrap_or_else(|| panic!("no {prefix}in {all}")).parse().unwrap()
}

#[track_caller]
fn await_metric(home: &Home, name: &str, value: u64) {
    eventually(&format!("{name} is {value}"), || metric(home, name) == value);
}

fn task_json(home: &Home, task: &str) -> Value {
    home.http().get(&format!("/v1/tasks/{task}")).json(200)
}

/// The task once its `field` has this value.
#[track_caller]
fn await_field(home: &Home, task: &str, field: &str, value: impl Into<Value>) -> Value {
    let value = value.into();
    eventually_some(&format!("{field} of {task} is {value}"), || {
        Some(task_json(home, task)).filter(|now| now[field] == value)
    })
}

/// Submits a shell line, and returns once it runs.
#[track_caller]
fn running(home: &Home, line: &str) -> String {
    let task = home.start_with(POOL, line);
    await_field(home, &task, "status", "running");
    task
}

fn all_tasks(home: &Home) -> Vec<Value> {
    home.http().get("/v1/tasks?limit=1000").json(200)["tasks"].as_array().unwrap().clone()
}

fn notices(home: &Home, session: &str) -> Vec<Value> {
    home.http().get(&format!("/v1/sessions/{session}/inbox")).json(200)["notices"].as_array().unwrap().clone()
}

#[track_caller]
fn assert_says(text: &str, phrase: &str) {
    assert!(text.contains(phrase), "no {phrase:?} in {text:?}");
}

/// A file to which each run of a command adds a line.
struct RunLog(PathBuf);

impl RunLog {
    fn new(home: &Home) -> Self {
        Self(home.dir().join("runs"))
    }

    fn add(&self, word: &str) -> String {
        format!("echo {word} >>{}", self.0.display())
    }

    fn lines(&self) -> Vec<String> {
        fs::read_to_string(&self.0).unwrap_or_default().lines().map(str::to_owned).collect()
    }
}
