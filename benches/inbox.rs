//! The time from a process's exit to a reader that waits on the daemon's inbox: `cargo bench --bench inbox`.
//!
//! Each task ends by printing the clock. The reader compares that with the clock when its reply has arrived.
//! `TASKWARD_BIN` names another build of the program to measure.

use std::error::Error;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

const ROUNDS: usize = 500;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn send(home: &Path, path: &str, body: &Value) -> Result<UnixStream> {
    let (mut socket, body) = (UnixStream::connect(home.join("api.sock"))?, body.to_string());
    socket.write_all(format!("POST {path} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    Ok(socket)
}

fn reply(mut socket: UnixStream) -> Result<Value> {
    let mut reply = String::new();
    socket.read_to_string(&mut reply)?;
    Ok(serde_json::from_str(reply.split_once("\r\n\r\n").ok_or("no reply")?.1)?)
}

fn round(home: &Path) -> Result<Duration> {
    let reader = send(home, "/v1/sessions/default/inbox/claim", &json!({"wait_secs": 60}))?;
    // The pause lets the start finish, so that only the ending is measured.
    reply(send(home, "/v1/tasks", &json!({"command": "sleep 0.01; exec date +%s%N"}))?)?;
    let block = reply(reader)?;
    let now = UNIX_EPOCH.elapsed()?;
    reply(send(home, "/v1/sessions/default/inbox/ack", &json!({"claim": block["claim"]}))?)?;
    Ok(now - Duration::from_nanos(block["notices"][0]["output"].as_str().ok_or("no notice")?.trim().parse()?))
}

fn main() -> Result<()> {
    let home = tempfile::tempdir()?;
    let program = std::env::var_os("TASKWARD_BIN").unwrap_or(env!("CARGO_BIN_EXE_taskward").into());
    let taskward = |verb| Command::new(&program).arg(verb).env("TASKWARD_HOME", home.path()).output();
    taskward("list")?;
    let times: Result<Vec<Duration>> = (0..ROUNDS).map(|_| round(home.path())).collect();
    taskward("shutdown")?;

    let mut times = times?;
    times.sort_unstable();
    let (median, slow) = (times[ROUNDS / 2], times[ROUNDS * 99 / 100]);
    println!("exit to inbox reader, {ROUNDS} tasks: median {median:.2?}, 99th percentile {slow:.2?}");
    Ok(())
}
