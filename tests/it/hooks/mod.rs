//! The hooks, fed the payloads that each host documents, and their installation.

mod failures;
mod install;
mod linking;
mod turns;
mod waking;

use std::cell::Cell;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::{BINARY, Home, eventually, eventually_some};

const HOSTS: [&str; 3] = ["claude", "codex", "gemini"];

/// What a host sends for an event.
fn payload(host: &str, event: &str, session: &str) -> Value {
    let tool = json!({"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_response": {"stdout": "a\n"}});
    let (name, mut fields) = match (host, event) {
        (_, "session-start") => ("SessionStart", json!({"source": "startup"})),
        (_, "session-end") => ("SessionEnd", json!({"reason": "other"})),
        ("gemini", "turn-start") => ("BeforeAgent", json!({"prompt": "Go"})),
        ("gemini", "tool-end") => ("AfterTool", tool),
        ("gemini", _) => ("AfterAgent", json!({"prompt": "Go", "prompt_response": "Done.", "stop_hook_active": false})),
        (_, "turn-start") => ("UserPromptSubmit", json!({"prompt": "Go"})),
        (_, "tool-end") => ("PostToolUse", tool),
        (_, "turn-failed") => ("StopFailure", json!({"error": "rate_limit", "last_assistant_message": "API Error"})),
        _ => ("Stop", json!({"stop_hook_active": false, "last_assistant_message": "Done."})),
    };
    let own = match host {
        "claude" => json!({"transcript_path": "/t.jsonl", "permission_mode": "default"}),
        "codex" => json!({"transcript_path": null, "permission_mode": "default", "model": "m", "turn_id": "t"}),
        _ => json!({"transcript_path": "/t.json", "timestamp": "2026-01-01T00:00:00.000Z"}),
    };
    for mut more in [own, json!({"session_id": session, "cwd": "/", "hook_event_name": name})] {
        fields.as_object_mut().unwrap().append(more.as_object_mut().unwrap());
    }
    fields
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
        let mut command = home.program("bash");
        let process = command.env("T", BINARY).envs(variables.iter().copied()).stdin(Stdio::piped()).spawn().unwrap();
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
    fn hook(&self, event: &str, session: &str) -> Value {
        self.fire(event, payload(self.host, event, session).to_string()).reply()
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
