//! A daemon in a home of its own, and a connection to it.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use taskward_actors::os;
use tempfile::TempDir;

use crate::measure::{run, shell};

pub fn program() -> PathBuf {
    std::env::var_os("TASKWARD_BIN").unwrap_or(env!("CARGO_BIN_EXE_taskward").into()).into()
}

/// Stopped, with its tasks, when it is dropped.
pub struct Daemon(TempDir);

impl Daemon {
    /// Its configuration is `[limits]` and then these lines.
    pub fn start(limits: &str) -> Result<Self> {
        let daemon = Self(tempfile::tempdir()?);
        fs::write(daemon.0.path().join("config.toml"), format!("[limits]\n{limits}"))?;
        daemon.cli(&["list"]).map(|()| daemon)
    }

    /// A shell in which `$0` is the program.
    pub fn shell(&self, line: &str) -> Command {
        let mut shell = shell(line);
        shell.arg(program()).env("TASKWARD_HOME", self.0.path()).env("TASKWARD_SESSION", "default");
        shell
    }

    /// Runs the program, which starts the daemon if there is none.
    pub fn cli(&self, words: &[&str]) -> Result<()> {
        run(self.shell("exec \"$0\" \"$@\"").args(words))
    }

    pub fn connect(&self) -> Result<Connection> {
        Ok(Connection(BufReader::new(os::socket::connect(&self.0.path().join("api.sock"))?)))
    }

    pub fn pid(&self) -> Result<i32> {
        Ok(os::socket::peer_pid(self.connect()?.0.get_ref())?)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.cli(&["list"]).and_then(|()| self.cli(&["shutdown", "--stop-tasks"]));
    }
}

/// One HTTP connection, kept alive.
pub struct Connection(BufReader<UnixStream>);

impl Connection {
    pub fn send(&mut self, method: &str, path: &str, body: &Value) -> Result<()> {
        let body = body.to_string();
        let request = format!("{method} {path} HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        Ok(self.0.get_mut().write_all(request.as_bytes())?)
    }

    pub fn receive(&mut self) -> Result<String> {
        let head = (&mut self.0).lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
        let head = head.collect::<Result<Vec<_>, _>>()?;
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).context("no reply")?;
        let mut body = String::new();
        (&mut self.0).take(length.parse()?).read_to_string(&mut body)?;
        ensure!(head[0].starts_with("HTTP/1.1 2"), "{body}");
        Ok(body)
    }

    pub fn get(&mut self, path: &str) -> Result<String> {
        self.send("GET", path, &json!({})).and_then(|()| self.receive())
    }

    pub fn post(&mut self, path: &str, body: Value) -> Result<Value> {
        self.send("POST", path, &body)?;
        Ok(serde_json::from_str(&self.receive()?)?)
    }

    /// Starts a task, and returns its path.
    pub fn start(&mut self, request: Value) -> Result<String> {
        path_of(&self.post("/v1/tasks", request)?)
    }

    pub fn await_success(&mut self, task: &str) -> Result<()> {
        succeeded(&self.post(&format!("{task}/wait"), json!({}))?)
    }

    /// Sends each call without waiting for the reply to the last, while fewer than `at_once` are unanswered.
    fn post_all(&mut self, calls: Vec<(String, Value)>, at_once: usize) -> Result<Vec<Value>> {
        let mut unsent = calls.iter();
        unsent.by_ref().take(at_once - 1).try_for_each(|(path, body)| self.send("POST", path, body))?;
        let next_reply = |_| {
            unsent.next().map(|(path, body)| self.send("POST", path, body)).transpose()?;
            Ok(serde_json::from_str(&self.receive()?)?)
        };
        calls.iter().map(next_reply).collect()
    }

    /// Queues no-ops, and then learns the result of each.
    pub fn run_no_ops(&mut self, count: usize, at_once: usize) -> Result<()> {
        let no_op = ("/v1/tasks".to_owned(), json!({"argv": ["sh", "-c", "true"], "queue": true}));
        let wait = |task: &Value| Ok((format!("{}/wait", path_of(task)?), json!({})));
        let waits = self.post_all(vec![no_op; count], at_once)?.iter().map(wait).collect::<Result<_>>()?;
        self.post_all(waits, at_once)?.iter().try_for_each(succeeded)
    }
}

fn path_of(task: &Value) -> Result<String> {
    Ok(format!("/v1/tasks/{}", task["id"].as_str().context("no id")?))
}

fn succeeded(result: &Value) -> Result<()> {
    ensure!(result["status"] == "succeeded", "{result}");
    Ok(())
}
