use serde_json::json;

use super::{logs, view};
use crate::mcp::host::{Host, assert_says, words};
use crate::support::{Home, Run, eventually, eventually_some};

const SECRET: &str = "QWXZJ-made-up-QWXZJ";
const GIVEN: &str = "API_TOKEN=QWXZJ-made-up-QWXZJ";

#[test]
fn every_view_masks_on_request_also_after_a_crash_and_the_log_stays_raw() {
    let home = Home::new();
    let task = home.start_with(&["--pty", "--env", GIVEN], "echo \"error: bad token $API_TOKEN\"; exit 1");
    home.wait(&task);
    home.crash();
    let views: [&[&str]; 8] = [
        &[],
        &["--all"],
        &["--follow"],
        &["--tail", "1"],
        &["--errors"],
        &["--screen"],
        &["--grep", "bad"],
        &["--from-line", "1"],
    ];
    for flags in views {
        assert_says(&logs(&home, &task, flags), SECRET);
        assert_says(&logs(&home, &task, &[flags, &["--redact"]].concat()), "error: bad token [redacted]\n");
    }
    assert_eq!(view(&home, &task, "view=ends&redact=true")["text"], "error: bad token [redacted]\n");
    assert_says(&home.log(&task), SECRET);
    assert_says(&home.run(&["logs", &task, "--raw", "--redact"]).stderr, "--redact");
}

#[test]
fn a_model_sees_no_secret_and_cannot_search_for_one() {
    let home = Home::new();
    let task = home.start_with(&["--env", GIVEN], "echo \"is $API_TOKEN\"");
    home.wait(&task);
    let mut host = Host::new(&home);
    assert_eq!(host.call("bg_logs", json!({"task": task}))["output"], "is [redacted]\n");
    assert_eq!(host.call("bg_logs", json!({"task": task, "offset": 15}))["output"], "\n");
    assert_eq!(host.call("bg_logs", json!({"task": task, "pattern": "is Q"}))["output"], "");
    assert_eq!(host.call("bg_logs", json!({"task": task, "pattern": "redacted"}))["output"], "1:is [redacted]\n");
}

#[test]
fn with_masking_switched_off_a_model_sees_all_and_a_request_still_masks() {
    let home = Home::with_config("redact = false");
    let task = home.start_with(&["--env", GIVEN], "echo $API_TOKEN");
    home.wait(&task);
    assert_says(words(&Host::new(&home).call("bg_logs", json!({"task": task}))["output"]), SECRET);
    assert_eq!(logs(&home, &task, &["--redact"]), "[redacted]\n");
}

#[test]
fn a_secret_that_is_half_written_is_held_back() {
    let home = Home::new();
    let gate = home.gate();
    let line = format!("echo one; printf \"is ${{API_TOKEN:0:12}}\"; {}; echo \"${{API_TOKEN:12}} now\"", gate.wait());
    let task = home.start_with(&["--env", GIVEN], &line);
    let follow = home.command(&["logs", "--follow", "--redact", &task]).begin();
    eventually("half is written", || home.status(&task)["bytes"] == 19);
    follow.wait_for_stdout("one\n");
    let page = view(&home, &task, "offset=0&redact=true");
    assert_eq!(json!([page["text"], page["next_offset"]]), json!(["one\nis ", 7]));
    gate.release();
    assert_eq!(follow.finish().ok(), "one\nis [redacted] now\n");
}

#[test]
fn a_matched_line_is_masked_before_it_is_cut() {
    let home = Home::new();
    let line = "printf 'ready %0480d %s and more than fits\\n' 0 $API_TOKEN";
    let task = home.start_with(&["--env", GIVEN, "--watch", "^ready"], line);
    let waited = home.run(&["wait", &task, "--for", "^ready", "--json"]).json();
    let events = home.command(&["events", "--json", "--after", "0"]).begin();
    let event = eventually_some("the match is told", || {
        events.stdout().lines().find(|event| event.contains("task.matched") && event.ends_with('}')).map(str::to_owned)
    });
    for text in [words(&waited["matched"]), &event] {
        assert!(text.contains("0 [redacted] a…") && !text.contains("QWX"), "{text}");
    }
}
