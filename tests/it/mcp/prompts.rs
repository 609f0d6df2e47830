//! A task that waits for input ends a call early, and each prompt is told once.

use serde_json::json;

use super::host::{Host, assert_says, pending, words};
use crate::support::{Home, eventually};

const TWO_QUESTIONS: &str = "read -rp 'Name: ' name; read -rp 'Continue? [y/N] ' answer; echo $name $answer";

#[test]
fn bg_run_returns_at_a_prompt_and_the_next_one_which_bg_input_shows_raises_no_notice() {
    let home = Home::new();
    let mut host = Host::new(&home);
    let started = host.call("bg_run", json!({"command": TWO_QUESTIONS, "pty": true, "wait_secs": 3000}));
    assert_says(words(&started["needs_input"]), "Name:");
    assert_says(words(&started["guidance"]), "bg_input");
    let task = words(&started["id"]);

    let asked = host.call("bg_input", json!({"task": task, "text": "me", "pattern": "Continue", "wait_secs": 50}));
    assert_says(words(&asked["output"]), "Continue? [y/N]");
    eventually("it waits again", || home.status(task)["needs_input"]["prompt"].to_string().contains("Continue"));
    assert!(started["notices"].is_null() && asked["notices"].is_null() && pending(&home, "default").is_empty());

    host.call("bg_input", json!({"task": task, "text": "y"}));
    let ended = host.call("bg_wait", json!({"task": task}));
    assert!(ended["status"] == "succeeded" && ended["needs_input"].is_null(), "{ended}");
}

#[test]
fn bg_wait_returns_early_once_for_each_prompt_alone_or_among_several() {
    let home = Home::new();
    let (mut host, gate) = (Host::new(&home), home.gate());
    let (task, quiet) = (home.start_with(&["--pty"], TWO_QUESTIONS), home.start(&gate.wait()));
    let first = host.call("bg_wait", json!({"task": task, "timeout_secs": 3000}));
    assert_says(words(&first["needs_input"]), "Name:");
    assert!(first["notices"].is_null() && pending(&home, "default").is_empty());
    let again = host.begin("bg_wait", json!({"task": task, "timeout_secs": 3000}));
    home.run(&["send", &task, "me"]).ok();
    assert_says(words(&host.finish(again)["needs_input"]), "Continue");

    let other = home.start_with(&["--pty"], TWO_QUESTIONS);
    let several = host.call("bg_wait", json!({"tasks": [quiet, task, other], "timeout_secs": 3000}));
    assert_says(words(&several["guidance"]), &format!("taskward send {other}"));
    assert!(several["notices"].is_null() && pending(&home, "default").is_empty(), "{several}");
}

#[test]
fn an_unread_notice_of_a_prompt_is_told_once_across_a_crash_and_goes_when_it_is_answered() {
    let home = Home::new();
    let gate = home.gate();
    let task = home.start_with(&["--pty"], &format!("read -rsp 'Password: ' x; {}", gate.wait()));
    eventually("it is told", || !pending(&home, "default").is_empty());
    home.crash();
    assert_says(&home.run(&["inbox", "--peek"]).ok(), "<prompt>Password:");
    assert_says(&home.run(&["wait", "--until-input", &task]).exits(75).stdout, "needs input");
    home.run(&["send", &task, "x"]).ok();
    gate.release();
    assert_eq!(home.wait(&task), 0);
    let events = crate::support::Run::begin(&mut home.command(&["events", "--after", "0"]));
    events.wait_for_stdout("task.finished");
    assert_eq!(events.stdout().matches("task.needs_input").count(), 1);

    let answered = home.start_with(&["--pty"], &format!("read -rp 'Sure? ' x; {}", gate.wait()));
    eventually("it is told", || pending(&home, "default") == [answered.as_str()]);
    home.run(&["send", &answered, "yes"]).ok();
    eventually("the notice is withdrawn", || pending(&home, "default").is_empty());
}
