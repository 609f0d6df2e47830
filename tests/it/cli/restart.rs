//! Commands that are waiting while the daemon gets SIGTERM, as from `systemctl restart` or `stop`.

use std::fs::File;
use std::time::{Duration, SystemTime};

use rustix::process::Signal;

use super::{assert_refused, begin_blocked, unread};
use crate::support::{Home, Process, Run, Running, eventually};

fn end_daemon(home: &Home, signal: Signal) {
    let daemon = Process::open(home.daemon_pid().unwrap());
    daemon.signal(signal);
    daemon.wait_gone();
}

/// Waits until the client has paused twice more, so it has found no daemon and has not given up.
#[track_caller]
fn assert_keeps_trying(client: &Running) {
    let pauses = || {
        assert!(client.process.is_alive(), "it has exited: {}", client.stderr());
        let threads = std::fs::read_dir(format!("/proc/{}/task", client.process.pid)).into_iter().flatten().flatten();
        let statuses = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("status")).ok());
        let count = |status: String| {
            status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:")?.trim().parse::<u64>().ok())
        };
        statuses.filter_map(count).sum::<u64>()
    };
    let before = pauses();
    eventually("the client has tried again", || pauses() >= before + 2);
}

#[test]
fn every_waiting_command_goes_on_with_the_next_daemon_and_starts_none() {
    if !crate::support::has_proc() {
        return;
    }
    let home = Home::new();
    home.serve();
    let gate = home.gate();
    let task = home.start(&format!("echo one; {}; echo two; exit 5", gate.wait()));
    let other = home.start_with(&["--session", "other"], &gate.wait());
    let waits = [
        (&["wait", &task][..], 5, task.as_str()),
        (&["wait", "--any", &task], 5, &task),
        (&["wait", "--for", "two", &task], 0, "matched: two"),
        (&["logs", "--follow", &task], 0, "one\ntwo\n"),
        (&["inbox", "--session", "other", "--wait", "1h"], 0, &other),
    ];
    let clients = waits.map(|(args, ..)| begin_blocked(&home, args));
    let events = begin_blocked(&home, &["events", "--after", "0"]);
    events.wait_for_stdout("task.started");

    end_daemon(&home, Signal::TERM);
    clients.iter().chain([&events]).for_each(assert_keeps_trying);
    assert_eq!(home.daemon_pid(), None);
    home.serve();
    gate.release();
    gate.release();

    for (client, (_, code, text)) in clients.into_iter().zip(waits) {
        let ran = client.finish().exits(code);
        assert!(ran.stdout.contains(text), "{ran:?}");
    }
    events.wait_for_stdout("task.finished");
    assert_eq!(events.stdout().lines().count(), 2, "{}", events.stdout());
    assert!(!home.root().join("daemon.log").exists(), "a client started a daemon");
}

#[test]
fn an_attached_run_prints_all_its_output_and_exits_as_its_task_does() {
    if !crate::support::has_proc() {
        return;
    }
    let home = Home::new();
    home.serve();
    let gate = home.gate();
    let line = format!("echo one; {}; echo two; exit 6", gate.wait());
    let client = home.command(&["run", "--wait", "--", &line]).begin();
    client.wait_for_stdout("one");
    end_daemon(&home, Signal::TERM);
    assert_keeps_trying(&client);
    home.serve();
    gate.release();
    let ran = client.finish().exits(6);
    assert!(ran.stdout == "one\ntwo\n" && ran.stderr.contains("Ctrl-C no longer stops"), "{ran:?}");
    assert!(unread(&home).is_empty());
}

#[test]
fn the_wait_for_the_next_daemon_is_bounded_and_ends_at_the_commands_own_timeout() {
    if !crate::support::has_proc() {
        return;
    }
    let home = Home::new();
    let gate = home.gate();
    let task = home.start(&gate.wait());
    let unlimited = begin_blocked(&home, &["wait", &task]);
    let limited = begin_blocked(&home, &["wait", "--timeout", "3", &task]);
    end_daemon(&home, Signal::TERM);
    limited.finish().exits(75);
    assert_keeps_trying(&unlimited);

    let marker = File::options().write(true).open(home.root().join("stopped")).unwrap();
    marker.set_modified(SystemTime::now() - Duration::from_secs(30)).unwrap();
    assert_refused(unlimited.finish(), "shut down");
    assert_eq!(home.daemon_pid(), None);
}

#[test]
fn ctrl_c_on_the_daemon_counts_as_a_shutdown() {
    let home = Home::new();
    home.serve();
    let gate = home.gate();
    // If it waited for a next daemon, it would run out and exit 75.
    let client = begin_blocked(&home, &["wait", "--timeout", "25", &home.start(&gate.wait())]);
    end_daemon(&home, Signal::INT);
    assert_refused(client.finish(), "shut down");
}
