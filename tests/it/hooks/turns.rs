//! What the hooks add to a turn, and what they report of it.

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::{Agent, HOSTS, finish_task, inbox, payload};
use crate::support::{Home, Run, eventually};

/// The turns that have been reported in the session `s`.
pub fn turns(home: &Home) -> Vec<Value> {
    let events = home.command(&["events", "--json", "--after", "0", "--session", "s"]).begin();
    home.run(&["notify", "turn", "--session", "s", "--summary", "no more"]).ok();
    events.wait_for_stdout("no more");
    let earlier = events.stdout();
    let earlier = earlier.lines().take_while(|line| !line.contains("no more"));
    earlier.filter_map(|line| serde_json::from_str::<Value>(line).unwrap().get("turn").cloned()).collect()
}

#[test]
fn a_notice_is_added_once_before_a_turn_or_after_a_tool_in_each_hosts_form() {
    let home = Home::new();
    let after_tools = [("claude", "tool-end"), ("claude", "tool-failed"), ("codex", "tool-end")];
    for (host, event) in HOSTS.map(|host| (host, "turn-start")).into_iter().chain(after_tools) {
        let (agent, name) = (Agent::new(&home, host), &payload(host, event, "s")["hook_event_name"]);
        let task = finish_task(&home, "s", &["--no-wake"], "echo \"a <b>\"");
        let block = inbox(&home, "s");
        assert!(block.contains(&task));
        assert_eq!(agent.hook(event, "another"), Value::Null);
        let reply = agent.fire(name.as_str().unwrap(), payload(host, event, "s").to_string()).reply();
        assert_eq!(reply, json!({"hookSpecificOutput": {"hookEventName": name, "additionalContext": block}}));
        assert_eq!(inbox(&home, "s"), "");
    }
}

#[test]
fn many_long_notices_fit_under_the_hosts_cap() {
    let home = Home::new();
    let tasks: Vec<_> = (0..6).map(|_| finish_task(&home, "s", &[], "seq 2000")).collect();
    assert!(inbox(&home, "s").len() > 10_000);
    let reply = Agent::new(&home, "claude").hook("turn-start", "s");
    let text = reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap();
    assert!(text.len() < 10_000 && tasks.iter().all(|task| text.contains(task)), "{text}");
}

#[test]
fn the_cap_holds_in_bytes() {
    let home = Home::new();
    let tasks: Vec<_> = (0..4).map(|_| finish_task(&home, "s", &[], "yes 語語語語語語語語語 | head -n 150")).collect();
    let reply = Agent::new(&home, "codex").hook("tool-end", "s");
    let text = reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap();
    assert!((8000..=9000).contains(&text.len()) && tasks.iter().all(|task| text.contains(task)), "{text}");
}

#[test]
fn a_tool_that_the_user_interrupted_takes_no_notice() {
    let home = Home::new();
    let task = finish_task(&home, "s", &[], "true");
    let mut input = payload("claude", "tool-failed", "s");
    input["is_interrupt"] = json!(true);
    assert_eq!(Agent::new(&home, "claude").send(&input), Value::Null);
    assert!(inbox(&home, "s").contains(&task));
}

#[test]
fn a_turn_is_continued_only_for_a_notice_that_may_wake_and_only_once() {
    for host in HOSTS {
        let home = Home::new();
        let agent = Agent::new(&home, host);
        finish_task(&home, "s", &["--no-wake"], "true");
        assert_eq!(agent.hook("turn-end", "s"), Value::Null);
        finish_task(&home, "s", &[], "true");
        let block = inbox(&home, "s");
        assert_eq!(block.matches("<task-id>").count(), 2);
        assert_eq!(agent.hook("turn-end", "s"), json!({"decision": "block", "reason": block}));
        assert_eq!(inbox(&home, "s"), "");

        let later = finish_task(&home, "s", &[], "true");
        let mut carried_on = payload(host, "turn-end", "s");
        carried_on["stop_hook_active"] = json!(true);
        assert_eq!(agent.fire("turn-end", carried_on.to_string()).reply(), Value::Null);
        assert!(inbox(&home, "s").contains(&later));
        let summaries: Vec<_> = turns(&home).iter().map(|turn| turn["summary"].clone()).collect();
        assert_eq!(summaries, ["Done.", "Done."], "a turn that goes on has not ended");
    }
}

#[test]
fn a_turn_is_reported_with_the_time_since_its_own_start() {
    let home = Home::new();
    home.serve();
    let agent = Agent::new(&home, "claude");
    agent.hook("turn-start", "s");
    for file in fs::read_dir(home.root().join("conversations")).unwrap() {
        let file = fs::File::open(file.unwrap().path()).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    }
    agent.hook("tool-end", "s");
    agent.hook("turn-end", "s");
    agent.hook("turn-failed", "s");
    let turns = turns(&home);
    assert!((3600.0..7200.0).contains(&turns[0]["duration_secs"].as_f64().unwrap()), "{turns:?}");
    assert_eq!(turns[0]["failed"], false);
    assert_eq!(
        turns[1],
        json!({"summary": "API Error: 400 refused", "duration_secs": 0.0, "failed": true, "model_calls": null})
    );
}

#[test]
fn a_huge_message_with_half_a_surrogate_pair_is_still_reported() {
    let home = Home::new();
    home.serve();
    let text = format!("cut \\ud83d {}", "x".repeat(2 << 20));
    let input = format!(r#"{{"other": "{text}", "last_assistant_message": "{text}", "session_id": "s"}}"#);
    assert_eq!(Agent::new(&home, "claude").fire("turn-end", input).reply(), Value::Null);
    assert!(turns(&home)[0]["summary"].as_str().unwrap().starts_with("cut \u{FFFD}"));
}

#[test]
fn a_delivery_hears_of_a_turn_in_a_home_that_has_had_no_task() {
    let home = Home::with_config("[[delivery]]\nname = 'file'\nkind = 'command'\ncommand = 'cat >told'\n");
    Agent::new(&home, "gemini").hook("turn-end", "s");
    eventually("the turn is delivered", || {
        fs::read_to_string(home.root().join("told")).is_ok_and(|event| event.contains(r#""summary":"Done.""#))
    });
}
