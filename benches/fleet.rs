//! What a fleet gains and costs, with its own `nats-server` on loopback: `cargo bench --bench fleet`.
//!
//! It times the same sleeping tasks on one worker and on four, and `true` run locally and through a pool.
//! `TASKWARD_BIN` names another build of the program to measure.

use std::error::Error;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;

const SLOTS: usize = 4;
const SLEEPERS: usize = 160;
const SLEEP: &str = "0.5";
const HOPS: usize = 500;
const LOG_BYTES: usize = 30 << 20;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A server in a folder of its own, both gone when this is dropped.
struct Server {
    process: Child,
    folder: TempDir,
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn nats(port: u16) -> Result<Server> {
    let folder = TempDir::new()?;
    let mut command = Command::new("nats-server");
    command.args(["-js", "-a", "127.0.0.1", "-p", &port.to_string(), "-sd"]).arg(folder.path()).stderr(Stdio::null());
    Ok(Server { process: command.spawn().map_err(|error| format!("cannot run nats-server: {error}"))?, folder })
}

/// A daemon that has joined the fleet.
fn node(port: u16, name: &str, pools: &[&str]) -> Result<Server> {
    let folder = TempDir::new()?;
    let fleet = format!("[fleet]\nservers = ['nats://127.0.0.1:{port}']\nnode = {name:?}\npools = {pools:?}");
    fs::write(folder.path().join("config.toml"), format!("{fleet}\n[limits]\nslots = {SLOTS}\n"))?;
    let mut command = Command::new(env::var_os("TASKWARD_BIN").unwrap_or(env!("CARGO_BIN_EXE_taskward").into()));
    let node = Server {
        process: command.arg("serve").env("TASKWARD_HOME", folder.path()).stderr(Stdio::null()).spawn()?,
        folder,
    };
    let began = Instant::now();
    while let Err(error) = node.call("GET", "/v1/fleet/nodes", &json!({})) {
        if began.elapsed() > Duration::from_secs(30) {
            return Err(error);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(node)
}

impl Server {
    fn call(&self, method: &str, path: &str, body: &Value) -> Result<String> {
        let (mut socket, body) = (UnixStream::connect(self.folder.path().join("api.sock"))?, body.to_string());
        socket.write_all(
            format!("{method} {path} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes(),
        )?;
        let mut reply = String::new();
        socket.read_to_string(&mut reply)?;
        let (head, body) = reply.split_once("\r\n\r\n").ok_or("no reply")?;
        if head.starts_with("HTTP/1.0 2") { Ok(body.to_owned()) } else { Err(body.into()) }
    }

    fn post(&self, path: &str, body: &Value) -> Result<Value> {
        Ok(serde_json::from_str(&self.call("POST", path, body)?)?)
    }
}

/// The task's id.
fn succeeded(task: &Value) -> Result<&str> {
    Ok(task["id"].as_str().filter(|_| task["status"] == "succeeded").ok_or_else(|| format!("a task failed: {task}"))?)
}

/// From the first submission to the last result.
fn sleepers(submitter: &Server, pool: &str) -> Result<Duration> {
    let (began, request) = (Instant::now(), json!({"argv": ["sleep", SLEEP], "pool": pool}));
    let tasks: Vec<Value> = (0..SLEEPERS).map(|_| submitter.post("/v1/tasks", &request)).collect::<Result<_>>()?;
    for task in tasks {
        succeeded(&submitter.post(&format!("/v1/tasks/{}/wait", task["id"].as_str().ok_or("no id")?), &json!({}))?)?;
    }
    Ok(began.elapsed())
}

/// The median and the 99th percentile of the time from a request to its result.
fn round_trips(submitter: &Server, pool: Option<&str>) -> Result<(Duration, Duration)> {
    let request = json!({"argv": ["true"], "pool": pool, "wait_secs": 60});
    let time = |_| {
        let began = Instant::now();
        succeeded(&submitter.post("/v1/tasks", &request)?).map(|_| began.elapsed())
    };
    let mut times: Vec<Duration> = (0..HOPS).map(time).collect::<Result<_>>()?;
    times.sort_unstable();
    Ok((times[HOPS / 2], times[HOPS * 99 / 100]))
}

/// In MiB a second.
fn log_rate(submitter: &Server, pool: &str) -> Result<f64> {
    let request = json!({"command": format!("yes | head -c {LOG_BYTES}"), "pool": pool, "wait_secs": 60});
    let path = format!("/v1/tasks/{}/log", succeeded(&submitter.post("/v1/tasks", &request)?)?);
    let began = Instant::now();
    match submitter.call("GET", &path, &json!({}))?.len() {
        LOG_BYTES => Ok((LOG_BYTES >> 20) as f64 / began.elapsed().as_secs_f64()),
        length => Err(format!("the log had {length} bytes").into()),
    }
}

fn main() -> Result<()> {
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let _nats = nats(port)?;
    let (submitter, _alone) = (node(port, "submitter", &[])?, node(port, "alone", &["one"])?);
    let _four: Vec<Server> = (0..4).map(|n| node(port, &format!("worker-{n}"), &["four"])).collect::<Result<_>>()?;

    let (one, four) = (sleepers(&submitter, "one")?, sleepers(&submitter, "four")?);
    println!(
        "{SLEEPERS} tasks of `sleep {SLEEP}`, {SLOTS} slots on each worker: one worker {one:.2?}, four {four:.2?}"
    );
    println!("four workers are {:.2} times as fast", one.as_secs_f64() / four.as_secs_f64());

    let (local, pooled) = (round_trips(&submitter, None)?, round_trips(&submitter, Some("one"))?);
    for (place, (median, slow)) in [("locally", local), ("through a pool", pooled)] {
        println!(
            "`true` from request to result {place}, {HOPS} tasks: median {median:.2?}, 99th percentile {slow:.2?}"
        );
    }
    println!("a hop costs {:.2?} at the median", pooled.0.saturating_sub(local.0));
    println!("a log of {} MiB is read from its node at {:.0} MiB/s", LOG_BYTES >> 20, log_rate(&submitter, "one")?);
    Ok(())
}
