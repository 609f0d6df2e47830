//! Gemini CLI, which may drop a hook's text, forgets that a turn was carried on, and passes empty variables.

use std::fs;

use serde_json::{Value, json};

use super::{Agent, finish_task, inbox, payload};
use crate::mcp::host::{Host, words};
use crate::support::Home;

fn hook(home: &Home, agent: &Agent, name: &str) -> Value {
    let mut input = payload("gemini", name, "s");
    input["transcript_path"] = json!(home.dir().join("transcript"));
    agent.send(&input)
}

/// Writes the transcript as the host does when a hook's text has gone into a tool's result.
fn record(home: &Home, text: &str) {
    let mut line = payload("gemini", "transcript", "s");
    let output = &mut line["toolCalls"][0]["result"][0]["functionResponse"]["response"]["output"];
    let (own, _) = words(output).split_once("<hook_context>").unwrap();
    *output = format!("{own}<hook_context>{}</hook_context>", text.replace('<', "&lt;").replace('>', "&gt;")).into();
    fs::write(home.dir().join("transcript"), format!("{line}\n")).unwrap();
}

fn context(reply: &Value) -> &str {
    words(&reply["hookSpecificOutput"]["additionalContext"])
}

#[test]
fn a_notice_that_has_reached_the_transcript_is_not_told_again() {
    let home = Home::new();
    let agent = Agent::new(&home, "gemini");
    for next in ["tool-end", "turn-end", "turn-start", "session-end"] {
        let task = finish_task(&home, "s", &[], r#"printf '"é" <\\> &\t\n'"#);
        let reply = hook(&home, &agent, "tool-end");
        assert!(context(&reply).contains(&task));
        record(&home, context(&reply));
        assert_eq!(hook(&home, &agent, next), Value::Null, "{next}");
        assert_eq!(inbox(&home, "s"), "", "{next}");
    }
}

#[test]
fn a_notice_that_was_dropped_cut_or_shown_to_a_subagent_is_told_as_the_turn_ends_or_the_next_begins() {
    let home = Home::new();
    let agent = Agent::new(&home, "gemini");
    for (after, kept_bytes, next) in [
        ("tool-end after a failure", 0, "turn-end"),
        ("tool-end", 150, "turn-start"),
        ("tool-end in a subagent", 0, "turn-end"),
    ] {
        let task = finish_task(&home, "s", &[], "true");
        record(&home, &context(&hook(&home, &agent, after))[..kept_bytes]);
        assert!(hook(&home, &agent, next).to_string().contains(&task), "{after}");
        assert_eq!(inbox(&home, "s"), "");
    }
}

#[test]
fn a_turn_is_carried_on_once_though_the_host_forgets_and_the_users_next_turn_may_be_again() {
    let home = Home::new();
    let agent = Agent::new(&home, "gemini");
    let carry_on = || {
        agent.hook("turn-start", "s");
        finish_task(&home, "s", &[], "true");
        let mut again = payload("gemini", "turn-start when carried on", "s");
        again["prompt"] = words(&agent.hook("turn-end", "s")["reason"]).into();
        agent.send(&again);
        agent.hook("tool-end", "s");
    };
    // The user interrupts this one, so no hook sees its end.
    carry_on();
    carry_on();
    let task = finish_task(&home, "s", &[], "true");
    assert_eq!(payload("gemini", "turn-end when carried on", "s")["stop_hook_active"], false);
    assert_eq!(agent.hook("turn-end when carried on", "s"), Value::Null);
    assert!(inbox(&home, "s").contains(&task));
}

#[test]
fn a_variable_that_the_host_lacks_is_unset_in_a_task_and_not_empty() {
    let home = Home::new();
    let mut command = home.command(&["mcp", "--session", "s"]);
    command.envs([("GEMINI_CLI", "1"), ("SSH_AUTH_SOCK", "/run/agent"), ("SSL_CERT_FILE", ""), ("OWN", "")]);
    let line = "echo $SSH_AUTH_SOCK ${SSL_CERT_FILE-unset} ${OWN+set}";
    let result = Host::initialized(&mut command, "gemini").call("bg_run", json!({"command": line, "wait_secs": 60}));
    assert_eq!(result["output"], "/run/agent unset set\n");
    assert_eq!(home.status(words(&result["id"]))["session"], "s");
}
