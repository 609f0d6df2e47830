//! The hooks, and their installation.
//!
//! `payloads/` has what Claude Code 2.1.358, Codex 0.177.3 and Gemini CLI 0.72.0 sent to hooks and to the MCP server in
//! runs against a scripted model. Only the paths were changed.

mod codex;
mod failures;
mod gemini;
mod install;
mod linking;
mod subagents;
mod turns;
mod waking;

use std::cell::Cell;
use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::support::{BINARY, Home, Run, eventually, eventually_some};

const HOSTS: [&str; 3] = ["claude", "codex", "gemini"];

/// What a host sent, as if in this conversation. A hook's payload is named by its event and then by the occasion.
fn payload(host: &str, name: &str, session: &str) -> Value {
    let captured = match host {
        "claude" => include_str!("payloads/claude.json"),
        "codex" => include_str!("payloads/codex.json"),
        _ => include_str!("payloads/gemini.json"),
    };
    let all: Value = serde_json::from_str(captured).unwrap();
    let found = all.get(name).unwrap_or_else(|| panic!("{host} has no payload {name:?}"));
    let own_id = found.get("session_id").unwrap_or(&all["session-start"]["session_id"]);
    serde_json::from_str(&found.to_string().replace(own_id.as_str().unwrap(), session)).unwrap()
}

/// Writes a shell script into the scratch folder.
pub fn write_program(home: &Home, name: &str, script: &str) -> PathBuf {
    // By another process, as a file cannot be run while any fork of this one has it open for writing.
    let mut write = home.program("sh");
    write.args(["-c", "cat >\"$0\" && chmod +x \"$0\"", name]).feed(format!("#!/bin/sh\n{script}\n")).ok();
    home.dir().join(name)
}

/// A host's process: it lives on, and runs each hook and command in a shell of its own, where `$T` is the binary.
struct Agent {
    host: &'static str,
    process: Child,
    files: PathBuf,
    calls: Cell<u32>,
}

/// A line that an [`Agent`] runs.
struct Call(PathBuf);

impl Agent {
    fn new(home: &Home, host: &'static str) -> Self {
        Self::with_env(home, host, &[])
    }

    fn with_env(home: &Home, host: &'static str, variables: &[(&str, &str)]) -> Self {
        Self::spawn(home, host, home.program("bash").envs(variables.iter().copied()))
    }

    /// One whose command line begins with this program.
    fn posing_as(home: &Home, host: &'static str, program: &Path, arguments: &[&str]) -> Self {
        Self::spawn(home, host, home.program("bash").arg0(program).arg("-s").args(arguments))
    }

    fn spawn(home: &Home, host: &'static str, command: &mut Command) -> Self {
        let process = command.env("T", BINARY).stdin(Stdio::piped()).spawn().unwrap();
        Self { host, files: home.dir().join(format!("agent-{}", process.id())), process, calls: Cell::new(0) }
    }

    fn begin(&self, line: &str, input: impl AsRef<[u8]>) -> Call {
        let call = Call(self.files.join(self.calls.replace(self.calls.get() + 1).to_string()));
        fs::create_dir_all(&call.0).unwrap();
        fs::write(call.0.join("in"), input).unwrap();
        let at = call.0.display();
        let script = format!("sh -c '{line}; echo $? >{at}/code' <{at}/in >{at}/out 2>{at}/err &\n");
        self.process.stdin.as_ref().unwrap().write_all(script.as_bytes()).unwrap();
        call
    }

    fn fire(&self, event: &str, input: impl AsRef<[u8]>) -> Call {
        self.begin(&format!("$T hook {event} --host {} --timeout 1h", self.host), input)
    }

    /// Runs a hook that is to succeed, and returns its reply, or null.
    #[track_caller]
    fn hook(&self, name: &str, session: &str) -> Value {
        self.fire(name.split(' ').next().unwrap(), payload(self.host, name, session).to_string()).reply()
    }

    /// Like [`Agent::hook`], for a payload that a test has changed.
    #[track_caller]
    fn send(&self, payload: &Value) -> Value {
        self.fire(payload["hook_event_name"].as_str().unwrap(), payload.to_string()).reply()
    }

    /// The session of a command in its shell, which is run after `prefix`.
    #[track_caller]
    fn session(&self, prefix: &str) -> Value {
        self.begin(&format!("{prefix} $T session show --json"), "").reply()["name"].clone()
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Call {
    fn code(&self) -> Option<i32> {
        self.read("code").strip_suffix('\n')?.parse().ok()
    }

    /// Waits for its exit code, stdout and stderr.
    #[track_caller]
    fn end(&self) -> (i32, String, String) {
        (eventually_some("the call ends", || self.code()), self.read("out"), self.read("err"))
    }

    #[track_caller]
    fn reply(&self) -> Value {
        let (code, stdout, stderr) = self.end();
        assert_eq!((code, stderr.as_str()), (0, ""));
        if stdout.is_empty() { Value::Null } else { serde_json::from_str(&stdout).unwrap() }
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.join(file)).unwrap_or_default()
    }
}

/// Runs a task in the session, and leaves its notice in the inbox.
#[track_caller]
fn finish_task(home: &Home, session: &str, flags: &[&str], line: &str) -> String {
    let task = home.start_with(&[&["--session", session], flags].concat(), line);
    eventually("the task has ended", || !home.status(&task)["ended_at"].is_null());
    task
}

#[track_caller]
fn inbox(home: &Home, session: &str) -> String {
    home.run(&["inbox", "--peek", "--session", session]).ok()
}
