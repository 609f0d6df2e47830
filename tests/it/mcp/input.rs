use serde_json::{Value, json};

use super::host::{Host, assert_says, words};
use crate::support::Home;

#[test]
fn input_returns_only_the_output_that_followed_and_closing_it_ends_the_reader() {
    let home = Home::new();
    let mut host = Host::new(&home);
    let task =
        host.call("bg_run", json!({"command": "cat", "stdin": "first\n", "keep_stdin_open": true}))["id"].clone();
    host.call("bg_wait", json!({"task": task, "pattern": "first"}));
    assert_eq!(host.call("bg_input", json!({"task": task, "text": "second", "wait_secs": 50}))["output"], "second\n");

    // An earlier line that matches is not the reply.
    let late =
        host.call("bg_input", json!({"task": task, "text": "", "enter": false, "pattern": "second", "wait_secs": 0}));
    assert_eq!(late["ready"], false);
    assert_says(words(&late["guidance"]), "Do not send the input again");

    assert_says(&host.refusal("bg_input", json!({"task": task, "text": "lost", "pattern": "("})), "pattern");
    let last = json!({"task": task, "text": "end", "enter": false, "close": true, "pattern": "never", "wait_secs": 50});
    let ended = host.call("bg_input", last);
    assert_eq!(
        (&ended["status"], &ended["output"], &ended["notices"]),
        (&json!("succeeded"), &json!("end"), &Value::Null)
    );
    assert_eq!(home.log(words(&task)), "first\nsecond\nend");
}

#[test]
fn a_control_key_reaches_a_task_on_a_terminal() {
    let home = Home::new();
    let mut host = Host::new(&home);
    let task = host.call("bg_run", json!({"command": "echo up; exec cat", "pty": true}))["id"].clone();
    host.call("bg_wait", json!({"task": task, "pattern": "up"}));
    let key = json!({"task": task, "text": "\u{3}", "enter": false, "pattern": "never", "wait_secs": 50});
    assert_eq!(host.call("bg_input", key)["signal"], "INT");
}

#[test]
fn input_for_a_task_that_takes_none_is_refused_with_the_arguments_that_allow_it() {
    let home = Home::new();
    let (mut host, gate) = (Host::new(&home), home.gate());
    let task = host.run(&gate.wait());
    assert_says(&host.refusal("bg_input", json!({"task": task, "text": "y"})), "keep_stdin_open");
}

#[test]
fn an_earlier_line_of_a_separate_stderr_is_not_the_reply() {
    let home = Home::new();
    let task = home.start_with(&["--stderr=separate", "--stdin-open"], "echo prompt >&2; exec cat");
    home.run(&["wait", &task, "--for", "prompt"]).ok();
    let input = json!({"task": task, "text": "hello", "pattern": "prompt", "wait_secs": 0});
    assert_eq!(Host::new(&home).call("bg_input", input)["ready"], false);
}
