use std::fs;

use rustix::process::Signal;

use super::{NONE, await_end, json_lines, listed, shell, unread};
use crate::support::{Home, Run};

#[test]
fn it_prints_the_raw_output_as_it_comes_and_exits_as_the_command_does() {
    let home = Home::new();
    let gate = home.gate();
    let line = format!(r"printf 'no newline'; {}; printf '\xff\033[1m' >&2; exit 9", gate.wait());
    let client = home.command(&["run", "--wait", "--", &line]).begin();
    client.wait_for_stdout("no newline");
    gate.release();
    let ran = client.finish().exits(9);
    assert_eq!((ran.raw_stdout.as_slice(), ran.stderr.as_str()), (&b"no newline\xff\x1b[1m"[..], ""));
    assert_eq!(unread(&home), NONE);
}

#[test]
fn a_large_output_is_printed_whole_before_the_exit() {
    let home = Home::new();
    let data: Vec<u8> = (0..=255).cycle().take(5_000_003).collect();
    fs::write(home.dir().join("data"), &data).unwrap();
    assert!(home.run(&["run", "--wait", "--", "cat data"]).exits(0).raw_stdout == data);
}

#[test]
fn an_end_that_is_not_the_commands_own_is_explained_on_stderr() {
    let home = Home::new();
    let cases = [
        (&["--timeout", "1", "--", "sleep 600"][..], 124, "timed_out"),
        (&["--task-bytes", "4", "--", "echo toolong"], 123, "output_limit"),
        (&["--", "kill -KILL $$"], 137, "KILL"),
        (&["--", "no-such-program", "x"], 123, "could not be started"),
    ];
    for (args, code, reason) in cases {
        let ran = home.run(&[&["run", "--wait"], args].concat()).exits(code);
        assert!(ran.stderr.contains(reason), "{ran:?}");
    }
}

#[test]
fn with_json_it_prints_one_result_and_no_stream() {
    let home = Home::new();
    let results = json_lines(&home.run(&["run", "--wait", "--json", "--", "echo hi; exit 2"]).exits(2).stdout);
    assert_eq!(results.len(), 1);
    assert_eq!([&results[0]["status"], &results[0]["output"]], ["failed", "hi\n"]);
}

#[test]
fn any_death_of_the_client_cancels_the_task() {
    for signal in [Signal::TERM, Signal::KILL] {
        let home = Home::new();
        let pids = home.pids();
        let line = format!("sleep 600 & {}; echo ready; wait", pids.publish("$!"));
        let client = home.command(&["run", "--wait", "--name", "job", "--", &line]).begin();
        client.wait_for_stdout("ready");
        client.process.signal(signal);
        client.finish().exits(-signal.as_raw());
        assert_eq!(home.wait("job"), 123);
        pids.assert_gone();
    }
}

#[test]
fn a_closed_pipe_cancels_the_task_quietly() {
    let home = Home::new();
    let line = "$T run --wait --name job -- 'seq 1000000; sleep 600' | head -1; exit ${PIPESTATUS[0]}";
    let ran = shell(&home, line).exits(141);
    assert_eq!([ran.stdout, ran.stderr], ["1\n", ""]);
    await_end(&home, "job");
    assert_eq!(home.status("job")["status"], "cancelled");
}

#[test]
fn when_wait_secs_run_out_the_task_is_handed_back_with_exit_75() {
    let home = Home::new();
    let gate = home.gate();
    let ran = home.run(&["run", "--wait", "--wait-secs", "1", "--", &gate.wait()]).exits(75);
    let task = &listed(&home, &[])[0];
    assert!(ran.stderr.contains(&format!("taskward wait {task}")), "{ran:?}");
    gate.release();
    assert_eq!(home.wait(task), 0);
}

#[test]
fn a_shutdown_hands_the_task_back_and_is_not_undone() {
    let home = Home::new();
    let gate = home.gate();
    let line = format!("echo ready; {}; exit 6", gate.wait());
    let client = home.command(&["run", "--wait", "--name", "job", "--", &line]).begin();
    client.wait_for_stdout("ready");
    home.run(&["shutdown"]).ok();
    let ran = client.finish().exits(125);
    assert!(ran.stderr.contains("shut down") && ran.stderr.contains("was left running"), "{ran:?}");
    assert_eq!(home.daemon_pid(), None);
    gate.release();
    assert_eq!(home.wait("job"), 6);
}

#[test]
fn a_crash_cancels_the_task_and_the_client_learns_of_it() {
    let home = Home::new();
    let pids = home.pids();
    let line = format!("sleep 600 & {}; echo ready; wait", pids.publish("$!"));
    let client = home.command(&["run", "--wait", "--", &line]).begin();
    client.wait_for_stdout("ready");
    home.crash();
    let ran = client.finish().exits(123);
    assert!(ran.stdout == "ready\n" && ran.stderr.contains("cancelled"), "{ran:?}");
    pids.assert_gone();
    assert_eq!(listed(&home, &[]).len(), 1);
}
