//! One conversation is one session, from its start to its end.

use std::fs;

use serde_json::{Value, json};

use super::{Agent, HOSTS, inbox};
use crate::support::{BINARY, Home, Run, eventually};

#[test]
fn two_agents_in_one_folder_keep_their_own_sessions_through_a_clear_and_a_resume() {
    let home = Home::new();
    home.serve();
    for host in HOSTS {
        let one = Agent::with_env(&home, host, &[("CLAUDE_CODE_SESSION_ID", "first")]);
        let two = Agent::new(&home, host);
        one.hook("session-start", "first");
        two.hook("session-start", "second");
        assert_eq!([one.session(""), two.session("")], ["first", "second"]);
        one.hook("session-start", "cleared");
        assert_eq!([one.session(""), two.session("")], ["cleared", "second"]);
        one.hook("turn-start", "first");
        one.hook("session-end", "cleared");
        assert_eq!(one.session("CLAUDE_CODE_SESSION_ID=stale"), "first");
        assert_eq!(home.run(&["session", "show", "--json"]).json()["name"], "default", "a stranger is in neither");
    }
}

#[test]
fn codex_names_which_of_its_conversations_a_command_is_in_even_where_it_is_out_of_sight() {
    let home = Home::new();
    let agent = Agent::new(&home, "codex");
    agent.hook("session-start", "one");
    agent.hook("session-start", "two");
    assert_eq!([agent.session("CODEX_THREAD_ID=one"), agent.session("CODEX_THREAD_ID=two")], ["one", "two"]);
    let mut sandboxed = home.command(&["session", "show", "--json"]);
    sandboxed.env("CODEX_THREAD_ID", "one").env("CLAUDE_CODE_SESSION_ID", "outer");
    assert_eq!(sandboxed.run().json()["name"], "one");
}

#[test]
fn a_named_session_comes_first_for_hooks_and_commands() {
    let home = Home::new();
    let agent = Agent::with_env(&home, "codex", &[("TASKWARD_SESSION", "named")]);
    agent.hook("session-start", "s");
    assert_eq!(agent.session("env -u TASKWARD_SESSION"), "named");
    assert_eq!(agent.session("TASKWARD_SESSION=other"), "other");
}

#[test]
fn a_tasks_own_commands_are_in_its_session_and_an_agent_within_it_has_its_own() {
    let home = Home::new();
    let agent = Agent::new(&home, "claude");
    agent.hook("session-start", "outer");
    let _daemon = agent.begin("$T serve", "");
    eventually("the daemon listens", || home.daemon_pid().is_some());
    let show = format!("{BINARY} session show | grep ^name");
    let nested =
        format!("echo '{{\"session_id\": \"inner\"}}' | {BINARY} hook session-start --host claude --timeout 1h");
    fs::write(home.dir().join("script"), format!("{show}\n{nested}\n{show}\n")).unwrap();
    let (code, shown, _) = agent.begin("TASKWARD_SESSION=callers $T run --wait --session own -- sh script", "").end();
    assert_eq!((code, shown.split_whitespace().collect::<Vec<_>>()), (0, vec!["name", "own", "name", "inner"]));
}

#[test]
fn links_go_with_their_conversation_or_their_host() {
    let home = Home::new();
    let (killed, ended) = (Agent::new(&home, "claude"), Agent::new(&home, "gemini"));
    killed.hook("turn-start", "killed");
    ended.hook("turn-start", "ended");
    assert_eq!(fs::read_dir(home.root().join("conversations")).unwrap().count(), 4);
    drop(killed);
    ended.hook("session-end", "ended");
    assert!(!home.root().join("conversations").exists());
}

#[test]
fn a_conversations_end_keeps_stops_or_closes_its_session_once_no_host_is_in_it() {
    for (config, status, is_told) in [
        ("", "running", false),
        ("on_session_end = 'stop'", "cancelled", true),
        ("on_session_end = 'close'", "cancelled", false),
    ] {
        let home = Home::with_config(config);
        let (one, two, gate) = (Agent::new(&home, "claude"), Agent::new(&home, "codex"), home.gate());
        let (task, foreign) = (home.start_with(&["--session", "s"], &gate.wait()), home.start(&gate.wait()));
        one.hook("session-start", "s");
        two.hook("session-start", "s");
        one.hook("session-end", "s");
        assert_eq!(home.status(&task)["status"], "running");
        two.hook("session-end", "s");
        assert_eq!(home.status(&task)["status"], status);
        assert_eq!(home.status(&task)["log_evicted"], config.contains("close"));
        assert_eq!(inbox(&home, "s").contains(&task), is_told);
        assert_eq!(home.status(&foreign)["status"], "running");
    }
    let refusal = Home::with_config("on_session_end = 'kill'").run(&["list"]).exits(125).stderr;
    assert!(refusal.contains("line 1") && refusal.contains("`close`"), "{refusal}");
}

/// The reply to a `bg_run` with this `_meta`, from an MCP server that the agent starts after `prefix`.
pub fn run_through_mcp(agent: &Agent, prefix: &str, mut meta: Value) -> Value {
    meta["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
    meta["io.modelcontextprotocol/clientCapabilities"] = json!({});
    let params = json!({"name": "bg_run", "arguments": {"command": "read -r _ <never"}, "_meta": meta});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    // The server's stdin stays open until the reply has been read.
    let line = format!("rm -f hold; mkfifo hold never; cat - hold | {prefix} $T mcp | (head -n1; : >hold)");
    let (_, reply, _) = agent.begin(&line, format!("{request}\n")).end();
    serde_json::from_str::<Value>(&reply).unwrap()["result"]["structuredContent"].clone()
}

#[test]
fn the_mcp_server_is_in_the_linked_session_and_promises_what_the_hooks_can_do() {
    for (host, entry, promise) in
        [("claude", "cli", "will be woken"), ("claude", "sdk-cli", "next turn"), ("gemini", "", "next turn")]
    {
        let home = Home::new();
        let agent = Agent::with_env(&home, host, &[("CLAUDE_CODE_ENTRYPOINT", entry)]);
        agent.hook("session-start", "cleared");
        let reply = run_through_mcp(&agent, "CLAUDE_CODE_SESSION_ID=first", json!({}));
        assert!(reply["guidance"].as_str().unwrap().contains(promise), "{reply}");
        assert_eq!(home.run(&["list", "--json", "--session", "cleared"]).json()["total"], 1);
    }
}

#[test]
fn a_call_from_codex_is_in_the_conversation_that_it_names_and_not_the_latest() {
    let home = Home::new();
    let agent = Agent::new(&home, "codex");
    agent.hook("turn-start", "caller");
    agent.hook("turn-start", "latest");
    run_through_mcp(&agent, "", json!({"sessionId": "caller"}));
    assert_eq!(home.run(&["list", "--json", "--session", "caller"]).json()["total"], 1);
}
