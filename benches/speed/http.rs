//! A minimal HTTP client of the daemon's socket.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

/// A call that takes longer fails its row.
const HANG: Duration = Duration::from_secs(120);

/// One HTTP connection, kept alive.
pub struct Connection(BufReader<UnixStream>);

impl Connection {
    pub fn new(socket: UnixStream) -> Result<Self> {
        socket.set_read_timeout(Some(HANG))?;
        Ok(Self(BufReader::new(socket)))
    }

    pub fn send(&mut self, method: &str, path: &str, body: &Value) -> Result<()> {
        let body = body.to_string();
        let request = format!("{method} {path} HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        Ok(self.0.get_mut().write_all(request.as_bytes())?)
    }

    /// The body of the next reply, which must be a success.
    pub fn receive(&mut self) -> Result<String> {
        let (status, body) = self.receive_any()?;
        ensure!((200..300).contains(&status), "{body}");
        Ok(body)
    }

    /// The status and the body of the next reply.
    pub fn receive_any(&mut self) -> Result<(u16, String)> {
        let head = (&mut self.0).lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
        let head = head.collect::<Result<Vec<_>, _>>()?;
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).context("no reply")?;
        let mut body = String::new();
        (&mut self.0).take(length.parse()?).read_to_string(&mut body)?;
        Ok((head[0].split(' ').nth(1).context("no status")?.parse()?, body))
    }

    pub fn get(&mut self, path: &str) -> Result<String> {
        self.send("GET", path, &json!({})).and_then(|()| self.receive())
    }

    pub fn get_json(&mut self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.get(path)?)?)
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

    /// Fails unless this stops exactly `count` tasks, and each has the plain result of a stop.
    pub fn stop_session(&mut self, session: &str, count: usize) -> Result<()> {
        let reply = self.post(&format!("/v1/sessions/{session}/stop"), json!({}))?;
        let tasks = reply["tasks"].as_array().context("no tasks")?;
        ensure!(tasks.len() == count, "{} tasks were stopped, not {count}", tasks.len());
        for task in tasks {
            let has_survivors = task["reason"].as_str().is_some_and(|reason| reason.contains("could not be killed"));
            ensure!(task["status"] == "cancelled" && !has_survivors, "{task}");
        }
        Ok(())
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

    /// Queues no-ops, and then waits for the result of each.
    pub fn run_no_ops(&mut self, count: usize, at_once: usize) -> Result<()> {
        let no_op = ("/v1/tasks".to_owned(), json!({"argv": ["sh", "-c", "true"], "queue": true}));
        let wait = |task: &Value| Ok((format!("{}/wait", path_of(task)?), json!({})));
        let waits = self.post_all(vec![no_op; count], at_once)?.iter().map(wait).collect::<Result<_>>()?;
        self.post_all(waits, at_once)?.iter().try_for_each(succeeded)
    }
}

pub fn id_of(task: &Value) -> Result<&str> {
    task["id"].as_str().context("no id")
}

fn path_of(task: &Value) -> Result<String> {
    Ok(format!("/v1/tasks/{}", id_of(task)?))
}

fn succeeded(result: &Value) -> Result<()> {
    ensure!(result["status"] == "succeeded", "{result}");
    Ok(())
}
