//! The hook that wakes an idle Claude Code.

use std::fs;

use serde_json::Value;

use super::{Agent, Call, finish_task, inbox, payload};
use crate::support::{Home, eventually, eventually_some};

fn fire(agent: &Agent) -> Call {
    agent.fire("idle", payload("claude", "idle", "s").to_string())
}

/// A waker of the session `s`, once it has begun to wait.
fn waiting(home: &Home, agent: &Agent) -> Call {
    agent.hook("session-start", "s");
    let waker = fire(agent);
    await_waker(home);
    waker
}

pub fn await_waker(home: &Home) {
    eventually("the waker has taken its lock", || {
        let mut files = fs::read_dir(home.root().join("conversations")).unwrap();
        files.any(|file| file.unwrap().path().extension().is_some_and(|extension| extension == "waker"))
    });
}

#[test]
fn the_waker_stops_at_the_hosts_cap_and_warns_of_it_and_a_tool_call_or_a_message_starts_the_count_again() {
    for (variables, cap) in [(&[][..], 8), (&[("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP", "2")], 2)] {
        let home = Home::new();
        let agent = Agent::with_env(&home, "claude", variables);
        let wake = |name: &str| {
            let task = finish_task(&home, "s", &[], "true");
            let (code, _, text) = agent.fire("idle", payload("claude", name, "s").to_string()).end();
            assert_eq!(inbox(&home, "s").contains(&task), code != 2);
            (code, text.contains("call bg_status"))
        };
        assert_eq!(wake("idle"), (2, false));
        (1..=cap).for_each(|count| assert_eq!(wake("idle after a wake"), (2, count == cap)));
        assert_eq!(wake("idle after a wake"), (0, false));
        if cap == 2 {
            assert_ne!(agent.hook("tool-end", "s"), Value::Null);
            assert_eq!(wake("idle after a wake"), (2, false));
        } else {
            assert_ne!(agent.hook("turn-start", "s"), Value::Null);
            assert_eq!(wake("idle"), (2, false));
        }
    }
}

#[test]
fn however_often_it_is_fired_one_waker_waits_and_wakes_with_the_notice() {
    let home = Home::new();
    let (agent, gate) = (Agent::new(&home, "claude"), home.gate());
    let task = home.start_with(&["--session", "s"], &format!("{}; echo $((6 * 7)) built", gate.wait()));
    let quiet = finish_task(&home, "s", &["--no-wake"], "true");
    let wakers: Vec<_> = (0..4).map(|_| fire(&agent)).collect();
    let last = eventually_some("one waker is left", || {
        let left: Vec<_> = wakers.iter().filter(|waker| waker.code() != Some(0)).collect();
        (left.len() == 1).then(|| left[0])
    });
    gate.release();
    let (code, stdout, block) = last.end();
    assert_eq!((code, stdout.as_str()), (2, ""));
    assert!(block.contains(&task) && block.contains("42 built") && block.contains(&quiet), "{block}");
    assert_eq!(inbox(&home, "s"), "");
    assert_eq!(fire(&agent).reply(), Value::Null, "with nothing to wait for it ends");
}

#[test]
fn a_waker_outlives_a_crash_and_does_not_undo_a_shutdown() {
    let home = Home::new();
    let (agent, gate) = (Agent::new(&home, "claude"), home.gate());
    let task = home.start_with(&["--session", "s"], &gate.wait());
    let waker = waiting(&home, &agent);
    home.crash();
    gate.release();
    let (code, _, block) = waker.end();
    assert!(code == 2 && block.contains(&task), "{code} {block}");

    home.start_with(&["--session", "s"], &gate.wait());
    agent.hook("session-end", "s");
    let waker = waiting(&home, &agent);
    home.run(&["shutdown"]).ok();
    assert_eq!((waker.end().0, home.daemon_pid()), (0, None));
}

#[test]
fn a_waker_ends_with_its_host_or_its_last_task() {
    let home = Home::new();
    let (first, gate) = (Agent::new(&home, "claude"), home.gate());
    home.start_with(&["--session", "s", "--no-notify"], &gate.wait());
    let waker = waiting(&home, &first);
    drop(first);
    assert_eq!(waker.reply(), Value::Null);

    let second = Agent::new(&home, "claude");
    let waker = waiting(&home, &second);
    gate.release();
    assert_eq!(waker.reply(), Value::Null);
}

#[test]
fn after_a_clear_the_old_conversations_notice_wakes_nobody_and_is_kept() {
    let home = Home::new();
    let (agent, gate) = (Agent::new(&home, "claude"), home.gate());
    home.start_with(&["--session", "s"], &gate.wait());
    let waker = waiting(&home, &agent);
    agent.hook("session-start", "cleared");
    let task = finish_task(&home, "s", &[], "true");
    assert_eq!(waker.reply(), Value::Null);
    assert!(inbox(&home, "s").contains(&task));
}

#[test]
fn a_scripted_claude_is_not_held_up_by_a_running_task() {
    let home = Home::new();
    let gate = home.gate();
    home.start_with(&["--session", "s"], &gate.wait());
    for variable in [("CLAUDE_CODE_ENTRYPOINT", "sdk-cli"), ("CLAUDE_CODE_SESSION_ATTENDED", "0")] {
        assert_eq!(fire(&Agent::with_env(&home, "claude", &[variable])).reply(), Value::Null);
    }
}
