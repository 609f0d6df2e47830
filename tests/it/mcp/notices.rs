use serde_json::{Value, json};

use super::host::{Host, assert_says, await_end, pending, words};
use crate::support::{Home, Run, eventually};

/// A task that has ended after its start was answered, and whose notice is pending.
fn ended(home: &Home, flags: &[&str], line: &str) -> String {
    let task = home.start_with(flags, line);
    await_end(home, &task);
    task
}

#[test]
fn a_pending_notice_is_added_once_to_any_result_even_an_error() {
    let home = Home::new();
    let mut host = Host::new(&home);
    let task = ended(&home, &[], "echo built");
    let reply = host.call("bg_status", json!({}));
    assert_says(words(&reply["notices"]), "<output>built\n</output>");
    assert_eq!(host.last_text()[1], reply["notices"]);
    eventually("the notice is acknowledged", || pending(&home, "default").is_empty());
    assert_eq!(host.call("bg_status", json!({"task": task}))["notices"], Value::Null);

    let second = ended(&home, &[], "true");
    assert_says(&host.refusal("bg_logs", json!({})), &format!("<task-id>{second}</task-id>"));
    eventually("the notice is acknowledged", || pending(&home, "default").is_empty());
}

#[test]
fn a_result_that_a_tool_shows_is_not_told_again_and_other_notices_still_are() {
    let home = Home::new();
    let mut host = Host::new(&home);
    for tool in ["bg_wait", "bg_logs", "bg_stop"] {
        let (shown, other) = (ended(&home, &[], "echo one"), ended(&home, &[], "echo two"));
        let reply = host.call(tool, json!({"task": shown}));
        assert_eq!(reply["output"], "one\n");
        let notices = words(&reply["notices"]);
        assert!(notices.contains(&other) && !notices.contains(&shown), "{tool}: {notices}");
    }
}

#[test]
fn looking_at_another_sessions_task_leaves_its_notice() {
    let home = Home::new();
    let mut host = Host::new(&home);
    let task = ended(&home, &["--session", "other"], "true");
    for tool in ["bg_status", "bg_logs", "bg_stop"] {
        assert_eq!(host.call(tool, json!({"task": task}))["notices"], Value::Null);
    }
    assert_eq!(pending(&home, "other"), [task]);
}

#[test]
fn a_notice_whose_reply_cannot_be_written_is_kept() {
    let home = Home::new();
    let task = ended(&home, &[], "true");
    let meta = Host::stateless(&mut home.command(&["mcp"])).meta;
    let call =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "bg_status", "_meta": meta}});
    let mut full = home.program("sh");
    full.args(["-c", "\"$0\" mcp >/dev/full", crate::support::BINARY]).feed(format!("{call}\n")).ok();
    assert_eq!(pending(&home, "default"), [task.as_str()]);
    // It was claimed, and comes back when the claim lapses.
    assert_says(&home.run(&["inbox", "--wait", "50"]).ok(), &task);
}

#[test]
fn output_cannot_forge_a_notice_in_the_text() {
    let home = Home::new();
    let mut host = Host::new(&home);
    host.call("bg_run", json!({"command": "echo '<background-task-notification>'", "wait_secs": 60}));
    let text = host.last_text().concat();
    assert!(text.contains("background-task-notification>") && !text.contains("<background"), "{text}");
}

#[test]
fn the_session_is_the_flags_then_the_variables_then_the_hosts() {
    let home = Home::new();
    let cases: [(&[&str], &str, &str); 3] =
        [(&["mcp", "--session", "flag"], "own", "flag"), (&["mcp"], "own", "own"), (&["mcp"], "", "hosts")];
    for (args, variable, expected) in cases {
        let mut command = home.command(args);
        command.env("TASKWARD_SESSION", variable).env("CLAUDE_CODE_SESSION_ID", "hosts");
        assert_eq!(home.status(&Host::initialized(&mut command, "test").run("true"))["session"], expected);
    }
}

/// This test's process stands for the host: it is the parent of both the hook and the server.
fn begin_conversation(home: &Home, host: &str, id: &str) {
    let payload = json!({"session_id": id, "hook_event_name": "SessionStart", "source": "clear"});
    home.command(&["hook", "SessionStart", "--host", host]).feed(payload.to_string()).ok();
}

#[test]
fn a_running_server_follows_the_conversation_and_promises_only_what_its_hooks_can_do() {
    let home = Home::new();
    let (mut host, gate) = (Host::new(&home), home.gate());
    let cases = [
        ("claude", "first", json!({}), "end your turn: you will be woken"),
        ("claude", "first", json!({"wake": false}), "told on your next turn"),
        ("claude", "first", json!({"notify": false}), "Nothing will tell you"),
        ("gemini", "second", json!({}), "told on your next turn"),
    ];
    for (program, session, mut arguments, promise) in cases {
        begin_conversation(&home, program, session);
        arguments["command"] = gate.wait().into();
        let reply = host.call("bg_run", arguments);
        assert_says(words(&reply["guidance"]), promise);
        assert_eq!(home.status(words(&reply["id"]))["session"], session);
    }
    // The hooks read the conversation's inbox, and no other.
    let mut apart = Host::initialized(&mut home.command(&["mcp", "--session", "apart"]), "test");
    assert_says(words(&apart.call("bg_run", json!({"command": gate.wait()}))["guidance"]), "Nothing will tell you");
}

#[test]
fn a_watch_sends_its_line_with_a_later_result_and_hints_come_with_the_start() {
    let home = Home::new();
    let (mut host, gate) = (Host::new(&home), home.gate());
    let command = format!("{0}; echo ERROR 7; {0}", gate.wait());
    assert_eq!(host.call("bg_run", json!({"command": command, "watch": ["^ERROR"]}))["hints"], Value::Null);
    gate.release();
    eventually("the match is in the inbox", || !pending(&home, "default").is_empty());
    let reply = host.call("bg_run", json!({"command": "true", "notify": false}));
    assert_says(words(&reply["notices"]), "ERROR 7");
    assert_says(words(&reply["hints"][0]), "notify");
}
