//! What a result says of a failure, and its size.

use serde_json::json;

use super::host::{Host, assert_says, await_end, words};
use crate::support::Home;

const MAX_RESULT_BYTES: usize = 32_000;

#[test]
fn a_result_has_the_errors_that_its_output_is_too_short_for_and_a_hidden_failure() {
    let home = Home::new();
    let mut host = Host::new(&home);
    let command = "echo 'main.c:3:1: error: expected a type'; seq 2000; exit 1";
    let failed = host.call("bg_run", json!({"command": command, "wait_secs": 50, "notice_chars": 200}));
    assert_eq!((&failed["cause"], &failed["errors"][0]["line"]), (&json!("exit"), &json!(1)), "{failed}");
    assert!(words(&failed["output"]).len() == 200 && words(&failed["output"]).ends_with("\n2000\n"));
    assert_says(&host.last_text()[0], "errors, from line 1:\nmain.c:3:1: error: expected a type");
    assert_eq!(host.call("bg_wait", json!({"task": failed["id"]}))["errors"], failed["errors"]);

    let piped = host.call("bg_run", json!({"command": "(echo 'error: no'; exit 101) | tail -3", "wait_secs": 50}));
    assert_eq!((&piped["status"], &piped["pipe_status"]), (&json!("succeeded"), &json!([101, 0])));
    assert_says(words(&piped["guidance"]), "101 | 0");
}

#[test]
fn no_result_passes_the_limit_however_wide_its_characters_and_many_its_tasks_and_notices() {
    let home = Home::new();
    let mut host = Host::new(&home);
    let crabs = "🦀".repeat(200);
    let command = format!("yes 'error: {crabs}' | head -300; echo last; exit 1");
    let start = || home.start_with(&["--name", &crabs, "--notice-chars", "50000"], &command);
    let tasks: Vec<String> = (0..45).map(|_| start()).collect();
    tasks.iter().for_each(|task| await_end(&home, task));

    let calls = [
        ("bg_wait", json!({"task": tasks[0]})),
        ("bg_wait", json!({"tasks": tasks})),
        ("bg_wait", json!({"task": tasks[1], "offset": 0})),
        ("bg_status", json!({})),
        ("bg_logs", json!({"task": tasks[2], "lines": 2000})),
        ("bg_run", json!({"command": command, "notice_chars": 50_000, "wait_secs": 50})),
    ];
    for (tool, arguments) in calls {
        await_end(&home, &start());
        let reply = host.call(tool, arguments);
        let bytes = host.last_text().join("\n").len();
        assert!((5000..=MAX_RESULT_BYTES).contains(&bytes), "{tool} returned {bytes} bytes");
        assert!(reply["notices"].is_string(), "{tool} left no room for notices");
        if ["bg_run", "bg_logs"].contains(&tool) {
            assert_says(words(&reply["output"]), "\nlast\n");
        }
    }
}

#[test]
fn a_secret_is_masked_in_the_command_the_output_and_the_notice_unless_that_is_switched_off() {
    const SECRET: &str = "correct-horse-battery-staple";
    for is_masking in [true, false] {
        let home = Home::with_config(format!("redact = {is_masking}"));
        let mut host = Host::initialized(home.command(&["mcp"]).env("DEPLOY_TOKEN", SECRET), "test");
        // A task that ended before bg_run replied would leave no notice.
        let gate = home.gate();
        let task = host.run(&format!("echo {SECRET} $DEPLOY_TOKEN; {}; exit 1", gate.wait()));
        gate.release();
        await_end(&home, &task);
        let mut shown = vec![home.run(&["inbox", "--peek", "--json"]).ok()];
        for (tool, arguments) in [("bg_status", json!({})), ("bg_status", json!({"task": task}))] {
            shown.push(host.call(tool, arguments).to_string());
        }
        shown.extend(["bg_wait", "bg_logs", "bg_stop"].map(|tool| host.call(tool, json!({"task": task})).to_string()));
        shown.iter().for_each(|text| assert_eq!(text.contains("horse"), !is_masking, "{text}"));
        assert_says(words(&home.status(&task)["command"]), SECRET);
        assert_eq!(home.log(&task), format!("{SECRET} {SECRET}\n"));
    }
}

#[test]
fn the_text_of_a_cut_output_says_so_and_begins_on_a_line() {
    let home = Home::new();
    let mut host = Host::new(&home);
    let reply = host.call("bg_run", json!({"command": "seq 10000 10999", "wait_secs": 50}));
    assert!(words(&reply["output"]).starts_with("6\n10667\n"), "{reply}");
    assert_says(&host.last_text().concat(), "output:\n[Earlier output is left out. bg_logs reads it.]\n10667\n");
}
