//! A hook's own failure neither blocks nor wakes its agent, and loses nothing.

use std::fs;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::Value;

use super::{Agent, Call, finish_task, inbox, payload};
use crate::support::{Home, Process, Run};

const EVENTS: [&str; 7] = ["session-start", "turn-start", "tool-end", "turn-end", "turn-failed", "idle", "session-end"];

#[track_caller]
fn assert_harmless(call: &Call, cause: &str) {
    let (code, stdout, stderr) = call.end();
    assert!(code == 0 && stdout.is_empty() && stderr.contains(cause), "{code} {stdout:?} {stderr:?}");
}

#[test]
fn a_usage_error_or_a_bad_payload_exits_0_and_names_its_cause() {
    let home = Home::new();
    let (agent, task) = (Agent::new(&home, "claude"), finish_task(&home, "s", &[], "true"));
    for (words, cause) in [
        ("", "EVENT"),
        ("turn-end", "--host"),
        ("nonsense --host claude", "nonsense"),
        ("turn-end --host vim", "vim"),
        ("turn-end --host claude --loud", "--loud"),
        ("idle --host codex", "codex has no idle hook"),
    ] {
        assert_harmless(&agent.begin(&format!("$T hook {words}"), r#"{"session_id": "s"}"#), cause);
    }
    for input in ["", "{", "{}", "null", r#"{"session_id": 7}"#, r#"{"session_id": ""}"#] {
        ["turn-end", "idle"].iter().for_each(|event| assert_harmless(&agent.fire(event, input), "session_id"));
    }
    assert!(inbox(&home, "s").contains(&task));
    home.run(&["hook", "install", "--host", "vim"]).exits(125);
    home.run(&["hook", "install"]).exits(125);
}

#[test]
fn hooks_start_no_first_daemon_and_undo_no_shutdown_but_mend_a_crash() {
    let home = Home::new();
    let agent = Agent::new(&home, "claude");
    let assert_idle = || {
        EVENTS.iter().for_each(|event| assert_eq!(agent.hook(event, "s"), Value::Null));
        assert_eq!(home.daemon_pid(), None);
    };
    assert_idle();
    let task = finish_task(&home, "s", &[], "true");
    home.crash();
    assert!(agent.hook("turn-start", "s").to_string().contains(&task));
    home.run(&["shutdown"]).ok();
    assert_idle();
}

#[test]
fn a_hook_gives_up_on_a_daemon_that_hangs_and_on_a_host_that_sends_nothing() {
    let home = Home::new();
    home.serve();
    let daemon = Process::open(home.daemon_pid().unwrap());
    daemon.signal(Signal::STOP);
    let agent = Agent::new(&home, "claude");
    let input = payload("claude", "turn-end", "s").to_string();
    assert_harmless(&agent.begin("$T hook turn-end --host claude --timeout 1", input), "gave up");
    let mut unfed = home.command(&["hook", "turn-start", "--host", "codex", "--timeout", "1"]);
    assert_eq!(unfed.stdin(Stdio::piped()).run().ok(), "");
}

#[test]
fn a_notice_that_could_not_be_written_is_not_acknowledged() {
    let home = Home::new();
    let agent = Agent::new(&home, "claude");
    for (event, redirection) in [("turn-start", ">"), ("turn-end", ">"), ("idle", "2>")] {
        let task = finish_task(&home, event, &[], "true");
        let line = format!("$T hook {event} --host claude --timeout 1h {redirection}/dev/full");
        assert_eq!(agent.begin(&line, payload("claude", event, event).to_string()).end().0, 0);
        assert!(inbox(&home, event).contains(&task));
    }
}

#[test]
fn a_hook_whose_host_no_longer_listens_links_nobody() {
    let home = Home::new();
    fs::write(home.dir().join("input"), payload("claude", "session-start", "s").to_string()).unwrap();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    // Another test's child may hold the reading end between its fork and its exec.
    crate::support::eventually("the pipe is closed", || std::io::Write::write(&mut &writer, b"?").is_err());
    let mut hook = home.command(&["hook", "session-start", "--host", "claude", "--timeout", "1h"]);
    let ran = hook.stdin(fs::File::open(home.dir().join("input")).unwrap()).stdout(writer).output().unwrap();
    assert!(ran.status.success() && String::from_utf8_lossy(&ran.stderr).contains("the host has gone"), "{ran:?}");
    assert!(!home.root().join("conversations").exists());
}
