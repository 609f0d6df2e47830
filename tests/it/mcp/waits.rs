//! `bg_wait` for several tasks, and for new output.

use serde_json::{Value, json};

use super::host::{Host, assert_says, await_end, pending, words};
use crate::support::{Home, eventually};

fn ids(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|task| words(&task["id"])).collect()
}

#[test]
fn a_wait_for_several_returns_at_the_first_or_the_last_end_and_tells_each_result_once() {
    let home = Home::new();
    let (mut host, gates) = (Host::new(&home), [home.gate(), home.gate(), home.gate()]);
    let tasks = [0, 1, 2].map(|code| host.run(&format!("{}; echo said {code}; exit {code}", gates[code].wait())));
    let nothing = host.call("bg_wait", json!({"tasks": tasks, "timeout_secs": 0}));
    assert_eq!((ids(&nothing["results"]).len(), ids(&nothing["tasks"]).len()), (0, 3));
    assert_says(words(&nothing["guidance"]), "ran out");

    let wait = host.begin("bg_wait", json!({"tasks": tasks, "any": true}));
    gates[1].release();
    let first = host.finish(wait);
    assert_eq!((ids(&first["results"]), ids(&first["tasks"])), (vec![&*tasks[1]], vec![&*tasks[0], &*tasks[2]]));
    assert_says(words(&first["results"][0]["result"]), "said 1");

    let wait = host.begin("bg_wait", json!({"tasks": [tasks[0], tasks[2], tasks[2]]}));
    gates[0].release();
    await_end(&home, &tasks[0]);
    home.crash();
    gates[2].release();
    let rest = host.finish(wait);
    assert_eq!(ids(&rest["results"]), [&tasks[2], &tasks[0]], "failures come first");
    assert_says(&host.last_text()[0], "said 0");
    assert!(first["notices"].is_null() && rest["notices"].is_null() && pending(&home, "default").is_empty());
}

#[test]
fn arguments_that_exclude_each_other_are_refused_by_name() {
    let home = Home::new();
    let mut host = Host::new(&home);
    let task = host.run("true");
    let cases = [
        (json!({}), "`tasks`"),
        (json!({"task": task, "tasks": [task]}), "either"),
        (json!({"tasks": []}), "1 to 50"),
        (json!({"tasks": [task, task], "pattern": "x"}), "for one task"),
        (json!({"tasks": [task, "nobody"]}), "nobody"),
        (json!({"task": task, "new_only": true, "offset": 0}), "new_only"),
        (json!({"task": task, "offset": 99}), "from 0 to 0"),
    ];
    cases.into_iter().for_each(|(arguments, phrase)| assert_says(&host.refusal("bg_wait", arguments), phrase));
}

#[test]
fn new_only_passes_over_what_this_session_was_shown_also_by_an_earlier_server_and_daemon() {
    let home = Home::new();
    let (mut host, gate) = (Host::new(&home), home.gate());
    let task = host.run(&format!("for n in 1 2 3; do echo PASS $n; {}; done", gate.wait()));
    let next = |secs: u64| json!({"task": task, "pattern": "PASS", "new_only": true, "timeout_secs": secs});
    let first = host.call("bg_wait", next(50));
    assert_eq!(first["matched"], "PASS 1");
    let text = host.last_text().concat();
    assert!(text.contains("A line matched") && !text.contains("ready"), "{text}");
    let nothing = host.call("bg_wait", next(0));
    assert_eq!((&nothing["matched"], &nothing["output"]), (&Value::Null, &json!("")));

    home.run(&["shutdown"]).ok();
    home.serve();
    gate.release();
    let second = Host::new(&home).call("bg_wait", next(50));
    assert_eq!((&second["matched"], &second["output"]), (&json!("PASS 2"), &json!("PASS 2\n")));
    let mut stranger = Host::initialized(&mut home.command(&["mcp", "--session", "other"]), "test");
    assert_eq!(stranger.call("bg_wait", next(50))["matched"], "PASS 1");

    gate.release();
    eventually("it has printed", || home.log(&task).contains("PASS 3"));
    host.call("bg_logs", json!({"task": task}));
    assert_eq!(host.call("bg_wait", next(0))["matched"], Value::Null);
}

#[test]
fn new_only_passes_over_a_match_that_a_notice_has_shown() {
    let home = Home::new();
    let (mut host, gate) = (Host::new(&home), home.gate());
    let task = home.start_with(&["--watch", "PASS"], &format!("echo PASS; {}", gate.wait()));
    assert_says(&home.run(&["inbox", "--wait", "50"]).ok(), "<lines>PASS");
    let wait = json!({"task": task, "pattern": "PASS", "new_only": true, "timeout_secs": 0});
    assert_eq!(host.call("bg_wait", wait)["matched"], Value::Null);
}

#[test]
fn the_output_of_a_wait_from_an_offset_begins_there() {
    let home = Home::new();
    let mut host = Host::new(&home);
    let task = host.run("echo old; echo new; seq 1000");
    await_end(&home, &task);
    for arguments in [json!({"task": task, "offset": 4}), json!({"task": task, "offset": 4, "pattern": "^1000$"})] {
        let reply = host.call("bg_wait", arguments);
        assert!(words(&reply["output"]).starts_with("new\n1\n2\n"), "{reply}");
    }
}

#[test]
fn new_only_shows_each_line_once_while_the_log_grows() {
    let home = Home::new();
    let mut host = Host::new(&home);
    let task = host.run("for n in $(seq 100000); do echo $n; sleep 0.001; done");
    let mut shown_through = 0;
    for _ in 0..30 {
        let reply = host.call("bg_wait", json!({"task": task, "pattern": "[0-9]", "new_only": true}));
        assert!(reply["output_cut"].as_u64().unwrap_or(0) >= shown_through, "{shown_through}: {reply}");
        shown_through = reply["next_offset"].as_u64().unwrap_or(0);
    }
}
