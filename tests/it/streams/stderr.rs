use std::fs;

use super::{charged, counted, number, wait_for_exit_record};
use crate::support::Home;

on_launchers!([keeper, direct, tmux]: each_stream_has_its_log_and_both_share_the_limit_to_the_byte);
on_launchers!([keeper, tmux]: both_logs_are_whole_and_charged_after_a_crash);

fn each_stream_has_its_log_and_both_share_the_limit_to_the_byte(home: &Home, launcher: &str) {
    let flags = [launcher, "--stderr=separate", "--task-bytes=300001"];
    let exact = home.start_with(&flags, "head -c 200000 /dev/zero & head -c 100001 /dev/zero >&2; wait");
    let over = home.start_with(&flags, "yes & yes >&2");
    assert_eq!((home.wait(&exact), home.wait(&over)), (0, 123));
    for task in [&exact, &over] {
        let status = home.status(task);
        assert_eq!(number(&status["bytes"]) + number(&status["stderr"]["bytes"]), 300_001);
    }
    assert_eq!(home.run(&["logs", "--raw", "--stderr", &exact]).ok(), "\0".repeat(100_001));
    assert_eq!(charged(home), 600_002);
    home.run(&["clean"]).ok();
    assert_eq!((charged(home), fs::read_dir(home.root().join("logs")).unwrap().count()), (0, 0));
}

fn both_logs_are_whole_and_charged_after_a_crash(home: &Home, launcher: &str) {
    let gate = home.gate();
    let task =
        home.start_with(&[launcher, "--stderr=separate"], &format!("{}; seq 50000 & seq 60000 >&2; wait", gate.wait()));
    home.crash();
    gate.release();
    wait_for_exit_record(home, &task);
    assert_eq!(home.wait(&task), 0);
    assert!(home.log(&task) == counted(50_000));
    assert!(home.run(&["logs", "--raw", "--stderr", &task]).ok() == counted(60_000));
    assert_eq!(charged(home), (counted(50_000).len() + counted(60_000).len()) as u64);
}

#[test]
fn an_attached_run_keeps_the_streams_apart() {
    let ran = Home::new().run(&["run", "--wait", "--stderr=separate", "--", "echo out; echo err >&2; exit 3"]).exits(3);
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("out\n", "err\n"));
}

#[test]
fn the_notice_shows_stderr_however_much_stdout_follows_and_readiness_sees_it() {
    let (home, line) = (Home::new(), "echo no such table >&2; seq 9000");
    let gate = home.gate();
    let task = home.start_with(&["--stderr=separate"], &format!("{line}; {}; exit 1", gate.wait()));
    home.run(&["wait", &task, "--for", "such table"]).ok();
    gate.release();
    let result: serde_json::Value =
        serde_json::from_str(&home.run(&["wait", "--json", &task]).exits(1).stdout).unwrap();
    let output = result["output"].as_str().unwrap();
    assert!(output.ends_with("9000\n[stderr]\nno such table\n") && (1990..=2000).contains(&output.len()), "{output}");
    assert!(home.run(&["logs", "--stderr", &home.start(line)]).exits(125).stderr.contains("separate stderr"));
}
