//! inbox, events and notify.

use serde_json::json;

use super::{NONE, assert_refused, await_end, begin_blocked, json_lines, start_and_end, unread};
use crate::support::{Home, Run};

#[test]
fn inbox_prints_each_notice_once_and_a_peek_leaves_it() {
    let home = Home::new();
    let task = start_and_end(&home, &[], "echo $((6 * 7)) words");
    start_and_end(&home, &["--no-notify"], "true");
    assert_eq!(unread(&home), [task]);
    let peeked = home.run(&["inbox", "--peek"]).ok();
    assert!(peeked.contains("<background-task-notification>") && peeked.contains("42 words"), "{peeked}");
    assert_eq!(home.run(&["inbox", "--session", "other"]).ok(), "");
    assert_eq!(home.run(&["inbox"]).ok(), peeked);
    assert_eq!(unread(&home), NONE);
    assert_eq!(home.run(&["inbox"]).ok(), "");
    assert_eq!(home.run(&["inbox", "--json"]).json()["notices"], json!([]));
}

#[test]
fn inbox_waits_for_a_notice_that_may_wake_it_or_exits_75() {
    let home = Home::new();
    let quiet = start_and_end(&home, &["--no-wake"], "true");
    assert_eq!(home.run(&["inbox", "--wait", "1"]).exits(75).stdout, "");
    let reader = begin_blocked(&home, &["inbox", "--wait", "1h"]);
    let loud = home.start("true");
    let block = reader.finish().ok();
    assert!(block.contains(&quiet) && block.contains(&loud), "{block}");
}

#[test]
fn max_chars_bounds_the_block() {
    let home = Home::new();
    let task = start_and_end(&home, &[], "seq 1000");
    assert_refused(home.run(&["inbox", "--max-chars", "10"]), "max_chars");
    let block = home.run(&["inbox", "--max-chars", "1000"]).ok();
    assert!(block.trim_end().chars().count() <= 1000 && block.contains(&task), "{block}");
}

#[test]
fn events_are_this_sessions_one_on_a_line() {
    let home = Home::new();
    let foreign = start_and_end(&home, &["--session", "other"], "true");
    let own = home.command(&["events", "--json", "--after", "0"]).begin();
    let everyones = home.command(&["events", "--all-sessions", "--after", "0"]).begin();
    let task = home.start("echo hi; exit 3");
    await_end(&home, &task);
    home.run(&["notify", "turn", "--summary", "the last"]).ok();
    own.wait_for_stdout("the last");
    everyones.wait_for_stdout("the last");
    home.run(&["shutdown"]).ok();

    let events = json_lines(&own.finish().exits(125).stdout);
    let kinds: Vec<_> = events.iter().map(|event| &event["type"]).collect();
    assert_eq!(kinds, ["task.started", "task.finished", "turn.finished"]);
    assert_eq!(events[1]["output"], "hi\n");
    let lines = everyones.finish().exits(125).stdout;
    assert!(lines.lines().count() == 5 && lines.contains(&format!("task.finished [other] {foreign}")), "{lines}");
}

#[test]
fn a_turn_is_told_unless_it_succeeded_with_no_model_call() {
    let home = Home::new();
    let turn = ["notify", "turn", "--session", "s", "--summary", "- a list", "--duration", "90s", "--model-calls", "0"];
    assert_eq!(home.run(&[&turn[..], &["--json"]].concat()).json(), json!({"event": null}));
    let event = &home.run(&[&turn[..], &["--json", "--failed"]].concat()).json()["event"];
    assert_eq!(event["session"], "s");
    assert_eq!(event["turn"], json!({"summary": "- a list", "duration_secs": 90.0, "failed": true, "model_calls": 0}));
    assert_eq!(home.run(&["notify", "turn"]).ok(), "");
}

#[test]
fn with_no_delivery_a_test_fails_and_the_status_is_empty() {
    let home = Home::new();
    assert_refused(home.run(&["notify", "test"]), "[[delivery]]");
    assert_refused(home.run(&["notify", "test", "phone"]), "phone");
    assert_eq!(home.run(&["notify", "status"]).ok(), "");
    assert_eq!(home.run(&["notify", "status", "--json"]).json(), json!({"deliveries": []}));
}
