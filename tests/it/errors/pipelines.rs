//! Failures that a pipeline's exit code hides.

use std::fs;

use super::*;
use crate::support::{Process, require};

const HIDDEN: &str = "(echo 'error: no'; exit 101) | tail -3";

#[track_caller]
fn assert_only_logs_are_left(home: &Home) {
    crate::support::eventually("only logs are left", || {
        let mut files = ["logs", "keepers"].into_iter().flat_map(|name| fs::read_dir(home.root().join(name)).unwrap());
        files.all(|file| file.unwrap().path().extension().unwrap() == "log")
    });
}

#[test]
fn a_hidden_failure_is_revealed_with_each_launcher_and_the_status_stays_the_shells() {
    let home = Home::new();
    let tmux = require("tmux", "tmux").then_some(&["--launcher", "tmux"][..]);
    for flags in [&[][..], &["--pty"], &["--launcher", "direct"]].into_iter().chain(tmux) {
        let ended = Ended::of(&home, flags, HIDDEN);
        let told = ["status", "exit_code", "pipe_status", "command"].map(|field| ended.result[field].clone());
        assert_eq!(json!(told), json!(["succeeded", 0, [101, 0], HIDDEN]), "{flags:?}");
        assert_eq!(ended.element("pipe-status"), "101 0");
        assert!(ended.element("hint").starts_with("Command 1 of 2 in the last pipeline failed with code 101"));
    }
    assert_only_logs_are_left(&home);
}

#[test]
fn a_sigpipe_and_a_failure_that_the_exit_code_shows_are_not_revealed() {
    let home = Home::new();
    for line in ["yes | head -1", "true | false", "set -o pipefail; false | cat", "echo '|'; false"] {
        let ended = Ended::of(&home, &[], line);
        assert!(ended.result["pipe_status"].is_null() && !ended.notice.contains("<hint>"), "{}", ended.notice);
    }
    assert_only_logs_are_left(&home);
}

#[test]
fn a_success_with_a_hidden_failure_has_errors() {
    let ended = Ended::of(&Home::new(), &[], "(echo 'error: no'; seq -f 'ok %g' 900; exit 3) | cat");
    assert_eq!(ended.errors(), json!([{"line": 1, "text": "error: no"}]));
}

#[test]
fn a_pipeline_that_ends_with_no_daemon_is_revealed_by_the_next() {
    let home = Home::new();
    let gate = home.gate();
    let task = home.start(&format!("{}; {HIDDEN}", gate.wait()));
    let shell = Process::open(home.status(&task)["pid"].as_i64().unwrap() as i32);
    home.crash();
    gate.release();
    shell.wait_gone();
    home.serve();
    assert_eq!(Ended::wait(&home, &task).result["pipe_status"], json!([101, 0]));
    assert_only_logs_are_left(&home);
}

#[test]
fn an_attempt_does_not_inherit_the_codes_of_the_one_before() {
    let home = Home::new();
    let line = "[ -e again ] && exit 0; touch again; (exit 7) | false";
    let ended = Ended::of(&home, &["--restart", "failure"], line);
    assert_eq!((&ended.result["attempt"], &ended.result["pipe_status"]), (&json!(2), &Value::Null));
}
