//! Waking an idle Codex with `codex queue`.

use std::fs;

use serde_json::{Value, json};

use super::linking::run_through_mcp;
use super::waking::await_waker;
use super::{Agent, finish_task, inbox, write_program};
use crate::support::{Home, eventually, eventually_some};

const WITH_QUEUE: &str = "echo 'Usage: codex queue [OPTIONS] --thread <THREAD> --message <TEXT>'";
const WITHOUT_QUEUE: &str = "echo 'Usage: codex [OPTIONS] [PROMPT]'";

/// A host whose program answers `queue --help` with `help`, and runs `queue` for any other call.
fn codex(home: &Home, arguments: &[&str], help: &str, queue: &str) -> Agent {
    let program = write_program(home, "codex", &format!("if [ \"$2\" = --help ]; then {help}; else {queue}; fi"));
    let agent = Agent::posing_as(home, "codex", &program, arguments);
    agent.hook("session-start", "s");
    agent
}

fn promise(agent: &Agent) -> String {
    run_through_mcp(agent, "", json!({}))["guidance"].as_str().unwrap().to_owned()
}

#[test]
fn an_idle_codex_gets_a_message_with_none_of_the_tasks_text_and_its_new_turn_has_the_notice() {
    let home = Home::new();
    let (agent, gate) = (codex(&home, &[], WITH_QUEUE, "echo \"$*\" >>queued"), home.gate());
    let task = home.start_with(&["--session", "s"], &format!("{}; echo $((6 * 7))", gate.wait()));
    for event in ["turn-start", "turn-end", "turn-start", "turn-end"] {
        assert_eq!(agent.hook(event, "s"), Value::Null);
    }
    await_waker(&home);
    agent.hook("turn-start", "s");
    let during = finish_task(&home, "s", &[], "true");
    assert!(agent.hook("tool-end", "s").to_string().contains(&during));
    agent.hook("turn-end", "s");
    finish_task(&home, "s", &["--no-wake"], "true");
    assert!(!home.dir().join("queued").exists());

    gate.release();
    let queued = eventually_some("a message is queued", || {
        fs::read_to_string(home.dir().join("queued")).ok().filter(|queued| queued.ends_with('\n'))
    });
    assert!(queued.starts_with("queue --thread s --message [Taskward]") && !queued.contains("42"), "{queued}");
    assert!(inbox(&home, "s").contains(&task), "the message may never be read");
    assert!(agent.hook("turn-start", "s").to_string().contains("<output>42"));
}

#[test]
fn a_wake_is_promised_only_by_an_interactive_codex_that_has_the_queue() {
    for (arguments, help, expected) in [
        (&[][..], WITH_QUEUE, "will be woken"),
        (&["exec"], WITH_QUEUE, "not woken"),
        (&[], WITHOUT_QUEUE, "not woken"),
    ] {
        let home = Home::new();
        let promised = promise(&codex(&home, arguments, help, "true"));
        assert!(promised.contains(expected), "{arguments:?} {promised}");
    }
}

#[test]
fn when_the_queue_fails_the_notice_stays_and_no_more_is_promised() {
    let home = Home::new();
    let (agent, gate) = (codex(&home, &[], WITH_QUEUE, "exit 1"), home.gate());
    let task = home.start_with(&["--session", "s"], &gate.wait());
    agent.hook("turn-end", "s");
    gate.release();
    eventually("the link is changed", || {
        let mut files = fs::read_dir(home.root().join("conversations")).unwrap().flatten();
        files.any(|file| fs::read_to_string(file.path()).is_ok_and(|link| link.contains("next_turn")))
    });
    assert!(agent.hook("turn-start", "s").to_string().contains(&task));
    assert!(promise(&agent).contains("not woken"));
}
