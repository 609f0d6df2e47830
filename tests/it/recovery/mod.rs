//! What becomes of tasks when the daemon, a keeper or the machine dies.

mod adoption;
mod chains;
mod crashes;
mod few_descriptors;
mod hand_over;
mod launches;
mod restarts;
mod strangers;
mod upgrades;

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use crate::support::{HANG, Home, Process};

/// The keeper is the command's parent.
fn keeper_of(command: &Process) -> Process {
    Process::open(command.stat(4).unwrap().parse().unwrap())
}

/// Makes a call that a crash may cut short. `None` if no whole reply came.
fn try_post(home: &Home, path: &str, body: &Value) -> Option<Value> {
    let mut socket = UnixStream::connect(home.root().join("api.sock")).ok()?;
    socket.set_read_timeout(Some(HANG)).unwrap();
    let (body, mut reply) = (body.to_string(), String::new());
    socket
        .write_all(format!("POST {path} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
        .ok()?;
    if let Err(error) = socket.read_to_string(&mut reply) {
        assert_ne!(error.kind(), std::io::ErrorKind::WouldBlock, "{path} hangs");
    }
    let reply: Value = serde_json::from_str(reply.split_once("\r\n\r\n")?.1).ok()?;
    assert!(reply.get("error").is_none(), "{path}: {reply}");
    Some(reply)
}

/// Runs a daemon that kills itself at `point`.
fn serve_until(home: &Home, point: &str) -> Process {
    home.serve_as(home.command(&["serve"]).env("TASKWARD_CRASH_AT", point))
}

fn events_so_far(home: &Home) -> impl Iterator<Item = Value> {
    let end = format!("the end, at {:?}", std::time::Instant::now());
    home.http().post("/v1/notify", json!({"summary": end})).json(200);
    let mut stream = home.http().header("Last-Event-ID", "0").open("GET", "/v1/events", "");
    let lines = std::iter::from_fn(move || stream.line());
    let events = lines.filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data:")?).ok());
    events.take_while(move |event| event["turn"]["summary"] != end)
}

/// The ids in every `task.finished` event so far, in order.
fn completions(home: &Home) -> Vec<String> {
    let finished = events_so_far(home).filter(|event| event["type"] == "task.finished");
    finished.map(|event| event["task"]["id"].as_str().unwrap().to_owned()).collect()
}

fn notices(home: &Home) -> u64 {
    let inbox = home.http().get("/v1/sessions/default/inbox").json(200);
    inbox["notices"].as_array().unwrap().len() as u64 + inbox["folded"].as_u64().unwrap()
}

/// What `seq` prints.
fn numbers(first: u32, last: u32) -> String {
    (first..=last).map(|number| format!("{number}\n")).collect()
}

/// Changes a task's stored record, while no daemon runs.
fn edit_record(home: &Home, id: &str, path: &str, value: &Value) {
    let store = rusqlite::Connection::open(home.root().join("store.db")).unwrap();
    let sql = "UPDATE tasks SET record = json_set(record, ?, json(?)) WHERE id = ?";
    assert_eq!(store.execute(sql, [path, &value.to_string(), id]).unwrap(), 1);
}

/// Starts a task, and returns once the store knows of its launch too.
fn start_stored(home: &Home, flags: &[&str], line: &str) -> String {
    let id = home.start_with(flags, line);
    home.status(&id);
    id
}
