use std::io::{self, Read};
use std::os::unix::net::{UnixListener, UnixStream};
use std::{fs, thread};

use super::{assert_refused, begin_blocked, json_lines, listed};
use crate::support::{Home, Run, eventually};

#[test]
fn each_kind_of_wait_outlasts_a_crash_and_starts_the_daemon_again() {
    for (args, code) in [(&["wait", "job"][..], 5), (&["wait", "--all", "--any"], 5), (&["inbox", "--wait", "1h"], 0)] {
        let home = Home::new();
        let gate = home.gate();
        let task = home.start_with(&["--name", "job"], &format!("{}; exit 5", gate.wait()));
        let client = begin_blocked(&home, args);
        home.crash();
        gate.release();
        assert!(client.finish().exits(code).stdout.contains(&task));
    }
}

#[test]
fn a_follow_resumes_after_each_crash_with_no_gap_and_no_repeat() {
    let home = Home::new();
    let gate = home.gate();
    let pause = gate.wait();
    let task = home.start(&format!("seq 1 20000; {pause}; seq 20001 40000; {pause}; seq 40001 60000"));
    let followers =
        [&["logs", "-f", &task][..], &["logs", "-f", "--raw", &task]].map(|args| home.command(args).begin());
    for reached in ["\n20000\n", "\n40000\n"] {
        followers.iter().for_each(|follower| follower.wait_for_stdout(reached));
        home.crash();
        gate.release();
    }
    let all: String = (1..=60_000).map(|number| format!("{number}\n")).collect();
    followers.into_iter().for_each(|follower| assert!(follower.finish().ok() == all));
}

#[test]
fn events_resume_after_a_crash_with_no_gap_and_no_repeat() {
    let home = Home::new();
    let gate = home.gate();
    let client = home.command(&["events", "--json", "--after", "0"]).begin();
    home.start(&gate.wait());
    client.wait_for_stdout("task.started");
    home.crash();
    gate.release();
    client.wait_for_stdout("task.finished");
    home.run(&["shutdown"]).ok();
    let events = json_lines(&client.finish().stdout);
    assert_eq!(events.iter().map(|event| &event["type"]).collect::<Vec<_>>(), ["task.started", "task.finished"]);
}

#[test]
fn no_waiting_client_undoes_a_shutdown() {
    let home = Home::new();
    let gate = home.gate();
    let task = home.start(&gate.wait());
    let waits = [
        &["wait", &task][..],
        &["wait", "--all", "--any"],
        &["logs", "--follow", &task],
        &["inbox", "--wait", "1h"],
        &["events"],
    ];
    let clients = waits.map(|args| begin_blocked(&home, args));
    home.run(&["shutdown"]).ok();
    clients.into_iter().for_each(|client| assert_refused(client.finish(), "shut down"));
    assert_eq!(home.daemon_pid(), None);
}

#[test]
fn with_autostart_off_a_wait_holds_on_until_the_service_manager_has_restarted_the_daemon() {
    let home = Home::with_config("autostart = false\n");
    home.serve();
    let gate = home.gate();
    let client = begin_blocked(&home, &["wait", &home.start(&format!("{}; exit 5", gate.wait()))]);
    home.crash();
    gate.release();
    home.serve();
    client.finish().exits(5);
    assert!(!home.root().join("daemon.log").exists());
}

/// Listens in `front` as a proxy for the daemon of `real`. It drops the reply with the index `lost`.
fn lose_a_reply(front: &Home, real: &Home, lost: usize) -> ProxySocket {
    front.configure("autostart = false\n");
    let (path, daemon) = (front.root().join("api.sock"), real.root().join("api.sock"));
    let listener = UnixListener::bind(&path).unwrap();
    thread::spawn(move || {
        for (count, client) in listener.incoming().take(lost + 2).enumerate() {
            let (mut client, mut daemon) = (client.unwrap(), UnixStream::connect(&daemon).unwrap());
            let (mut from, mut to) = (client.try_clone().unwrap(), daemon.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut from, &mut to));
            let mut reply = Vec::new();
            daemon.read_to_end(&mut reply).unwrap();
            if count != lost {
                io::Write::write_all(&mut client, &reply).unwrap();
            }
            client.shutdown(std::net::Shutdown::Both).unwrap();
        }
    });
    ProxySocket(path)
}

/// Unlinks the proxy's socket, so that its home does not take this process for a daemon to end.
struct ProxySocket(std::path::PathBuf);

impl Drop for ProxySocket {
    fn drop(&mut self) {
        fs::remove_file(&self.0).unwrap();
    }
}

#[test]
fn a_start_whose_reply_is_lost_is_sent_again_and_runs_once() {
    let (front, real) = (Home::new(), Home::new());
    real.serve();
    let _socket = lose_a_reply(&front, &real, 0);
    let task = front.start("echo ran");
    assert_eq!(listed(&real, &[]), [task.as_str()]);
    eventually("it has run", || real.log(&task) == "ran\n");
}

#[test]
fn a_rerun_whose_reply_is_lost_is_sent_again_and_runs_once() {
    let (front, real) = (Home::new(), Home::new());
    let first = real.start("true");
    // Its first call only finds the task.
    let _socket = lose_a_reply(&front, &real, 1);
    let again = front.run(&["rerun", &first]).ok();
    assert_eq!(listed(&real, &[]), [again.trim_end(), &first]);
}

#[test]
fn a_rerun_with_a_used_key_returns_the_same_task_on_the_command_line_and_over_http() {
    let home = Home::new();
    let first = home.start("true");
    let rerun = |key| home.run(&["rerun", "--idempotency-key", key, &first]).ok().trim_end().to_owned();
    let (second, third) = (rerun("a"), rerun("b"));
    assert_eq!(rerun("a"), second);
    let repeat = home.http().post(&format!("/v1/tasks/{first}/rerun"), serde_json::json!({"idempotency_key": "b"}));
    assert_eq!(repeat.json(201)["id"], third);
    assert_eq!(listed(&home, &[]), [third, second, first.clone()]);
    assert_refused(home.run(&["rerun", "--idempotency-key", "", &first]), "idempotency_key");
}

#[test]
fn a_call_that_must_not_happen_twice_reports_a_lost_reply() {
    let (front, real) = (Home::new(), Home::new());
    real.serve();
    let _socket = lose_a_reply(&front, &real, 0);
    assert_refused(front.run(&["notify", "turn"]), "whether the command took effect");
}
