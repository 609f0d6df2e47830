//! A subagent shares its parent's session and MCP server, and must leave the parent's notices.

use serde_json::{Value, json};

use super::{Agent, HOSTS, finish_task, inbox, payload};
use crate::mcp::host::{Host, assert_says, await_end, words};
use crate::support::{Home, Run};

/// This test's process stands for the host: it is the parent of both the hooks and the server.
fn fire(home: &Home, host: &str, name: &str) -> String {
    let input = payload(host, name, "s");
    home.command(&["hook", words(&input["hook_event_name"]), "--host", host, "--timeout", "1h"])
        .feed(input.to_string())
        .ok()
}

/// A server whose calls are the main agent's.
fn server(home: &Home, host: &str) -> Host {
    fire(home, host, "session-start");
    let mut command = home.command(&["mcp"]);
    let mut server = if host == "gemini" { Host::initialized(&mut command, host) } else { Host::silent(&mut command) };
    server.meta = payload(host, "meta", "s");
    server
}

fn begin_subagent(home: &Home, host: &str, server: &mut Host) {
    match host {
        "claude" => _ = fire(home, host, "tool-start in a subagent"),
        "gemini" => _ = fire(home, host, "tool-start of a subagent"),
        _ => {}
    }
    server.meta = payload(host, "meta in a subagent", "s");
}

#[test]
fn a_subagents_hooks_take_no_notice() {
    let home = Home::new();
    let task = finish_task(&home, "s", &[], "true");
    for (host, name) in [
        ("claude", "tool-end in a subagent"),
        ("claude", "tool-failed in a subagent"),
        ("codex", "turn-start in a subagent"),
        ("codex", "tool-end in a subagent"),
    ] {
        assert_eq!(Agent::new(&home, host).hook(name, "s"), Value::Null, "{host} {name}");
    }
    assert!(inbox(&home, "s").contains(&task));
}

#[test]
fn gemini_is_told_once_the_last_of_its_subagents_has_finished_or_its_turn_has() {
    let home = Home::new();
    let agent = Agent::new(&home, "gemini");
    agent.hook("turn-start", "s");
    let task = finish_task(&home, "s", &[], "true");
    for name in
        ["tool-start of a subagent", "tool-start of a subagent", "tool-end of a subagent", "tool-end in a subagent"]
    {
        assert_eq!(agent.hook(name, "s"), Value::Null, "{name}");
    }
    assert!(agent.hook("tool-end of a subagent", "s").to_string().contains(&task));

    // A subagent that the user refuses never ends.
    agent.hook("tool-start of a subagent", "s");
    agent.hook("turn-start", "s");
    let later = finish_task(&home, "s", &[], "true");
    assert!(agent.hook("tool-end", "s").to_string().contains(&later));
}

#[test]
fn where_there_are_hooks_they_deliver_the_notices_and_no_result_does() {
    for host in HOSTS {
        let home = Home::new();
        let mut server = server(&home, host);
        let task = finish_task(&home, "s", &[], "true");
        assert_eq!(server.call("bg_status", json!({}))["notices"], Value::Null);
        assert_says(&fire(&home, host, "tool-end"), &task);
    }
}

#[test]
fn a_subagent_that_reads_or_stops_its_parents_task_leaves_the_notice_and_the_parent_takes_it() {
    for host in HOSTS {
        let home = Home::new();
        let (mut server, gate) = (server(&home, host), home.gate());
        let (ended, running) = (finish_task(&home, "s", &[], "true"), server.run(&gate.wait()));
        begin_subagent(&home, host, &mut server);
        server.call("bg_stop", json!({"task": running}));
        server.call("bg_wait", json!({"task": ended}));
        server.call("bg_wait", json!({"tasks": [ended, running]}));
        server.call("bg_logs", json!({"task": ended}));
        assert_eq!(inbox(&home, "s").matches("<task-id>").count(), 2, "{host}");

        if host == "gemini" {
            fire(&home, host, "tool-end of a subagent");
        }
        server.meta = payload(host, "meta", "s");
        server.call("bg_wait", json!({"tasks": [ended, running]}));
        assert_eq!(inbox(&home, "s"), "", "{host}");
    }
}

#[test]
fn a_subagent_is_promised_nothing_and_the_result_of_its_own_task_does_not_disturb_the_parent() {
    for host in HOSTS {
        let home = Home::new();
        let (mut server, gate) = (server(&home, host), home.gate());
        begin_subagent(&home, host, &mut server);
        let started = server.call("bg_run", json!({"command": gate.wait()}));
        assert_says(words(&started["guidance"]), "Nothing will tell you");
        gate.release();
        await_end(&home, words(&started["id"]));
        assert_says(&inbox(&home, "s"), words(&started["id"]));
        server.call("bg_wait", json!({"task": started["id"]}));
        assert_eq!(inbox(&home, "s"), "", "{host}");
    }
}

#[test]
fn with_no_hooks_a_notice_goes_with_a_result_of_codexs_main_agent_only() {
    let home = Home::new();
    let mut server = Host::silent(&mut home.command(&["mcp", "--session", "s"]));
    let task = finish_task(&home, "s", &[], "true");
    server.meta = payload("codex", "meta in a subagent", "s");
    assert_eq!(server.call("bg_status", json!({}))["notices"], Value::Null);
    server.meta = payload("codex", "meta", "s");
    assert_says(words(&server.call("bg_status", json!({}))["notices"]), &task);
}

#[test]
fn a_command_of_codexs_subagent_is_in_its_parents_conversation() {
    let home = Home::new();
    let agent = Agent::new(&home, "codex");
    agent.hook("session-start", "parent");
    agent.hook("session-start", "latest");
    assert_eq!(agent.session("CODEX_SESSION_ID=parent CODEX_THREAD_ID=child"), "parent");
}

#[test]
fn a_model_that_fusion_calls_has_no_hooks_and_no_tools() {
    let home = Home::new();
    let task = finish_task(&home, "s", &[], "true");
    for host in HOSTS {
        let agent = Agent::with_env(&home, host, &[("TASKWARD_MODEL_CALL", "1")]);
        for event in ["session-start", "turn-start", "tool-end", "turn-end"] {
            assert_eq!(agent.hook(event, "s"), Value::Null);
        }
    }
    assert!(inbox(&home, "s").contains(&task) && !home.root().join("conversations").exists());
    assert_eq!(super::turns::turns(&home), Vec::<Value>::new());
    let mut server = Host::initialized(home.command(&["mcp"]).env("TASKWARD_MODEL_CALL", "1"), "test");
    assert_eq!(server.ask("tools/list", json!({}))["result"]["tools"], json!([]));
}
