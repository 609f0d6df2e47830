//! A host that speaks JSON-RPC by hand, so that tests can say what no well-behaved client would.

use std::io::{self, PipeWriter, Write};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Home, Ran, Run, Running, eventually_some};

pub struct Host {
    pub server: Running,
    stdin: PipeWriter,
    last_id: u64,
    /// What every request carries as `_meta`.
    pub meta: Value,
}

impl Host {
    pub fn new(home: &Home) -> Self {
        Self::initialized(&mut home.command(&["mcp"]), "test")
    }

    pub fn initialized(command: &mut Command, name: &str) -> Self {
        let mut host = Self::silent(command);
        let client = json!({"name": name, "version": "1"});
        host.ask("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}));
        host.notify("notifications/initialized", json!({}));
        host
    }

    /// A host of the revision that has no `initialize`.
    pub fn stateless(command: &mut Command) -> Self {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": {"name": "claude-code", "version": "1"},
        });
        Self { meta, ..Self::silent(command) }
    }

    pub fn silent(command: &mut Command) -> Self {
        let (theirs, stdin) = io::pipe().unwrap();
        Self { server: command.stdin(theirs).begin(), stdin, last_id: 0, meta: json!({}) }
    }

    pub fn write(&mut self, line: &str) {
        self.stdin.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write(&json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    fn request(&mut self, method: &str, mut params: Value) -> u64 {
        self.last_id += 1;
        params["_meta"] = self.meta.clone();
        self.write(&json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}).to_string());
        self.last_id
    }

    /// The whole response.
    #[track_caller]
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.request(method, params);
        self.response(id)
    }

    /// All that the server has written. Each line must be JSON.
    pub fn messages(&self) -> Vec<Value> {
        let stdout = self.server.stdout();
        let whole = stdout.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The parameters of each notification with this method.
    pub fn notifications(&self, method: &str) -> Vec<Value> {
        self.messages().into_iter().filter(|told| told["method"] == method).map(|told| told["params"].clone()).collect()
    }

    #[track_caller]
    pub fn response(&self, id: u64) -> Value {
        eventually_some(&format!("request {id} is answered"), || {
            assert!(self.server.process.is_alive(), "the server exited: {}", self.server.stderr());
            self.messages().into_iter().find(|message| message["id"] == id)
        })
    }

    pub fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub fn cancel(&mut self, id: u64) {
        self.notify("notifications/cancelled", json!({"requestId": id}));
    }

    /// The structured content of a call that succeeded.
    #[track_caller]
    pub fn finish(&self, id: u64) -> Value {
        let response = self.response(id);
        assert_eq!(response["result"]["isError"], false, "{response}");
        response["result"]["structuredContent"].clone()
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin(tool, arguments);
        self.finish(id)
    }

    /// Starts a shell line, and returns the task's id.
    #[track_caller]
    pub fn run(&mut self, command: &str) -> String {
        words(&self.call("bg_run", json!({"command": command}))["id"]).to_owned()
    }

    /// The text blocks of the latest call's result.
    pub fn last_text(&self) -> Vec<String> {
        let response = self.response(self.last_id);
        response["result"]["content"].as_array().unwrap().iter().map(|block| words(&block["text"]).to_owned()).collect()
    }

    /// The text of a call that must be a tool error.
    #[track_caller]
    pub fn refusal(&mut self, tool: &str, arguments: Value) -> String {
        let id = self.begin(tool, arguments);
        let response = self.response(id);
        assert_eq!(response["result"]["isError"], true, "{response}");
        self.last_text().join("\n")
    }

    pub fn hang_up(self) -> Ran {
        drop(self.stdin);
        self.server.finish()
    }
}

#[track_caller]
pub fn words(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}

#[track_caller]
pub fn assert_says(text: &str, phrase: &str) {
    assert!(text.contains(phrase), "{phrase:?} is not in {text:?}");
}

/// The ids of the tasks whose notices are in a session's inbox.
pub fn pending(home: &Home, session: &str) -> Vec<String> {
    let inbox = home.run(&["inbox", "--peek", "--json", "--session", session]).json();
    inbox["notices"].as_array().unwrap().iter().map(|notice| words(&notice["task"]["id"]).to_owned()).collect()
}

/// Waits for a task's end, and consumes nothing.
pub fn await_end(home: &Home, task: &str) {
    crate::support::eventually("the task has ended", || !home.status(task)["ended_at"].is_null());
}
