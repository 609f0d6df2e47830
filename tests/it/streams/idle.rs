use super::wait_for_exit_record;
use crate::support::Home;

on_launchers!([keeper, direct, tmux]: a_quiet_task_times_out_with_its_own_reason);
on_launchers!([keeper, tmux]: a_keeper_keeps_the_idle_timeout_with_no_daemon);

#[track_caller]
fn assert_idled(home: &Home, task: &str) {
    assert_eq!(home.wait(task), 124);
    let reason = home.status(task)["reason"].to_string();
    assert!(reason.contains("no output for"), "{reason}");
}

fn a_quiet_task_times_out_with_its_own_reason(home: &Home, launcher: &str) {
    assert_idled(home, &home.start_with(&[launcher, "--idle-timeout=1"], "echo hi; exec >&- 2>&-; sleep 1000"));
}

fn a_keeper_keeps_the_idle_timeout_with_no_daemon(home: &Home, launcher: &str) {
    let line =
        "(while :; do echo busy; sleep 0.05; done) & until test -e quiet; do sleep 0.05; done; kill $!; sleep 1000";
    let task = home.start_with(&[launcher, "--idle-timeout=3"], line);
    home.crash();
    std::fs::write(home.dir().join("quiet"), "").unwrap();
    wait_for_exit_record(home, &task);
    assert_idled(home, &task);
}

#[test]
fn output_on_either_stream_keeps_a_task_alive() {
    let home = Home::new();
    let line = "while ((SECONDS < 6)); do echo busy >&2; sleep 0.05; done";
    assert_eq!(home.wait(&home.start_with(&["--idle-timeout=4", "--stderr=separate"], line)), 0);
}
