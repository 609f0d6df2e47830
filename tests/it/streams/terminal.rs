use rustix::process::Signal;
use serde_json::json;

use super::{counted, wait_for_exit_record, wait_for_log};
use crate::support::{Home, Process, eventually};

on_launchers!([keeper, direct, tmux]:
    the_terminal_is_the_commands_own_and_can_be_resized,
    all_that_was_shown_before_the_exit_is_logged,
    control_keys_work_and_close_ends_a_reader_even_within_a_line,
    a_process_that_was_let_go_can_still_write_to_the_terminal,
);
on_launchers!([keeper, tmux]: a_terminal_outlives_crashes, an_exit_waits_for_output_that_a_frozen_daemon_has_no_room_for);

fn the_terminal_is_the_commands_own_and_can_be_resized(home: &Home, launcher: &str) {
    if !crate::support::has_proc() {
        return;
    }
    let line =
        "test -t 0 -a -t 1 -a -t 2 && echo $TERM >/dev/tty; stty size; read -r _; stty size; ls -1 /proc/$$/fd; true";
    let task = home.start_with(&[launcher, "--pty=30x100"], line);
    wait_for_log(home, &task, "30 100\r\n");
    home.http().post(&format!("/v1/tasks/{task}/resize"), json!({"rows": 7, "cols": 9})).json(200);
    home.run(&["send", &task, "go"]).ok();
    assert_eq!(home.wait(&task), 0);
    assert_eq!(home.run(&["logs", &task]).ok(), "xterm-256color\n30 100\ngo\n7 9\n0\n1\n2\n");
}

fn all_that_was_shown_before_the_exit_is_logged(home: &Home, launcher: &str) {
    let task = home.start_with(&[launcher, "--pty"], "seq 100000");
    assert_eq!(home.wait(&task), 0);
    assert!(home.log(&task) == counted(100_000).replace('\n', "\r\n"));
}

fn control_keys_work_and_close_ends_a_reader_even_within_a_line(home: &Home, launcher: &str) {
    let task = home.start_with(&[launcher, "--pty"], "wc -c; exec sleep 1000");
    home.run(&["send", &task, "-n", "abc", "--close"]).ok();
    wait_for_log(home, &task, "abc3\r\n");
    eventually("Ctrl-C has ended it", || home.run(&["send", &task, "-n", "\x03"]).code != 0);
    assert_eq!(home.wait(&task), 130);
}

fn a_process_that_was_let_go_can_still_write_to_the_terminal(home: &Home, launcher: &str) {
    let gate = home.gate();
    let line = format!("trap '' HUP; ({}; seq 100000 && touch done) &", gate.wait());
    let task = home.start_with(&[launcher, "--pty", "--leftovers=leave"], &line);
    assert_eq!(home.wait(&task), 0);
    gate.release();
    eventually("it has written all", || home.dir().join("done").exists());
}

fn a_terminal_outlives_crashes(home: &Home, launcher: &str) {
    let gate = home.gate();
    let line = format!("{0}; echo alone; read -r word; echo got $word; {0}; seq 50000", gate.wait());
    let task = home.start_with(&[launcher, "--pty"], &line);
    home.crash();
    gate.release();
    wait_for_log(home, &task, "alone");
    home.run(&["send", &task, "hello"]).ok();
    wait_for_log(home, &task, "got hello");
    home.crash();
    gate.release();
    wait_for_exit_record(home, &task);
    assert_eq!(home.wait(&task), 0);
    assert!(home.log(&task) == format!("alone\nhello\ngot hello\n{}", counted(50_000)).replace('\n', "\r\n"));
}

fn an_exit_waits_for_output_that_a_frozen_daemon_has_no_room_for(home: &Home, launcher: &str) {
    let (gate, pids) = (home.gate(), home.pids());
    // A little more than the pipe holds, so that the rest is still in the terminal at the exit.
    let line = format!("{}; {}; exec head -c 68000 /dev/zero", pids.publish("$$"), gate.wait());
    let task = home.start_with(&[launcher, "--pty"], &line);
    let (command, daemon) = (pids.wait_for(1).remove(0), Process::open(home.daemon_pid().unwrap()));
    daemon.signal(Signal::STOP);
    gate.release();
    command.wait_gone();
    daemon.signal(Signal::CONT);
    assert_eq!((home.wait(&task), home.log(&task).len()), (0, 68_000));
}

#[test]
fn a_terminal_that_went_with_its_keeper_leaves_the_capture_incomplete() {
    let home = Home::new();
    let pids = home.pids();
    let task = home.start_with(&["--pty"], &format!("{}; exec sleep 1000", pids.publish("$PPID")));
    pids.wait_for(1)[0].signal(Signal::KILL);
    assert_eq!((home.wait(&task), &home.status(&task)["capture_complete"]), (123, &json!(false)));
}
