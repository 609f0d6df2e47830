use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::process::Signal;
use serde_json::json;

use super::{result, run, served, start};
use crate::support::{BINARY, Home, Process, Run, eventually};

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o7777
}

/// Runs the daemon from a shell line, in which it is `"$0"`.
fn serve_from_shell(home: &Home, line: &str) -> Process {
    home.serve_as(home.program("sh").args(["-c", line, BINARY]))
}

#[test]
fn the_home_is_made_private_whatever_its_path() {
    let home = Home::named(format!("a home/{}", "long ".repeat(40)));
    fs::create_dir_all(home.root()).unwrap();
    fs::set_permissions(home.root(), Permissions::from_mode(0o755)).unwrap();
    serve_from_shell(&home, "umask 0; exec \"$0\" serve");
    assert_eq!(result(&home.http(), &start(&home.http(), json!({"command": "echo x"})))["output"], "x\n");
    assert_eq!(mode(home.root()), 0o700);
    for path in fs::read_dir(home.root()).unwrap().map(|entry| entry.unwrap().path()) {
        assert_eq!(mode(&path) & 0o077, 0, "{path:?}");
    }
}

#[test]
fn a_shared_folder_is_refused_as_a_home_and_left_as_it_is() {
    let home = Home::with_config("");
    fs::set_permissions(home.root(), Permissions::from_mode(0o1777)).unwrap();
    assert!(home.run(&["serve"]).exits(125).stderr.contains("a folder of its own"));
    assert_eq!(mode(home.root()), 0o1777);
}

#[test]
fn a_second_daemon_is_refused_and_leaves_the_first_alone() {
    let (home, api) = served();
    let first = home.daemon_pid().unwrap();
    let said = home.run(&["serve"]).exits(125).stderr;
    assert!(said.contains("already running") && said.contains(&format!("pid {first}")), "{said}");
    assert_eq!((home.daemon_pid(), api.get("/healthz").status), (Some(first), 200));
}

#[test]
fn a_daemon_waits_for_each_lock_of_a_predecessor_that_is_going() {
    for name in ["daemon.lock", "lock"] {
        let home = Home::with_config("");
        let held = File::create(home.root().join(name)).unwrap();
        held.lock().unwrap();
        let daemon = home.command(&["serve"]).env("TASKWARD_LOG", "debug").begin();
        eventually("it meets the lock", || daemon.stderr().contains("waiting for"));
        held.unlock().unwrap();
        eventually("it serves", || daemon.stderr().contains("is serving"));
        home.http().post("/v1/shutdown", json!({})).json(200);
        daemon.finish().exits(0);
    }
}

#[test]
fn a_signal_ends_the_daemon_in_order_and_the_next_one_takes_up_its_tasks() {
    for signal in [Signal::TERM, Signal::INT] {
        let home = Home::new();
        let (api, gate, stopped) = (home.http(), home.gate(), home.root().join("stopped"));
        let daemon = home.command(&["serve"]).begin();
        eventually("it listens", || home.daemon_pid().is_some());
        let task = start(&api, json!({"command": format!("{}; exit 6", gate.wait())}));
        let _never_finished = api.send(b"POST /v1/tasks HTTP/1.0\r\nContent-Length: 9\r\n\r\n{");
        daemon.process.signal(signal);
        assert_eq!(daemon.finish().ok(), "");
        assert!(stopped.exists() && !home.root().join("api.sock").exists());

        home.serve();
        assert!(!stopped.exists());
        gate.release();
        assert_eq!(result(&api, &task)["exit_code"], 6);
    }
}

#[test]
fn a_daemon_that_is_leaving_answers_closed_and_needs_no_caller_to_finish() {
    let home = Home::new();
    let (daemon, api, gate, pids) = (home.serve(), home.http(), home.gate(), home.pids());
    let lingering = format!("trap '' TERM; {}; {}", pids.publish("$$"), gate.wait());
    start(&api, json!({"command": lingering, "grace_secs": 600}));
    pids.wait_for(1);
    let asking = api.open("POST", "/v1/shutdown", json!({"stop_tasks": true}).to_string());
    eventually("it is marked as stopped", || home.root().join("stopped").exists());
    drop(asking);
    api.get("/healthz").error(503, "closed");
    eventually("starts are refused", || api.post("/v1/tasks", json!({"command": "true"})).status == 503);
    gate.release();
    daemon.wait_gone();
    pids.assert_gone();
}

#[test]
fn a_stop_of_all_tasks_that_comes_too_late_for_a_shutdown_is_not_called_done() {
    let home = Home::new();
    let (daemon, api, gate, pids) = (home.serve(), home.http(), home.gate(), home.pids());
    let lingering = format!("trap '' TERM; {}; {}", pids.publish("$$"), gate.wait());
    start(&api, json!({"command": lingering, "grace_secs": 600, "survive": false}));
    pids.wait_for(1);
    daemon.signal(Signal::TERM);
    eventually("it is leaving", || api.get("/healthz").status == 503);
    api.post("/v1/shutdown", json!({"stop_tasks": true})).error(409, "conflict");
    gate.release();
    daemon.wait_gone();
}

#[test]
fn a_detached_daemon_says_one_line_rotates_a_large_log_and_ignores_a_hangup() {
    let home = Home::with_config("");
    let log = home.root().join("daemon.log");
    fs::write(&log, vec![b'x'; 2 << 20]).unwrap();
    // This returns only once the daemon has closed its stdout.
    let mut detach = home.program("sh");
    detach.args(["-c", "exec 2>>\"$1\"; \"$0\" serve --detached &", BINARY]).arg(&log);
    assert_eq!(detach.run().ok(), "ready\n");
    assert_eq!(fs::metadata(home.root().join("daemon.log.1")).unwrap().len(), 2 << 20);

    let daemon = Process::open(home.daemon_pid().unwrap());
    daemon.signal(Signal::HUP);
    run(&home.http(), json!({"command": "false"}));
    let logged = fs::read_to_string(&log).unwrap();
    assert!(logged.contains("is serving") && logged.lines().count() == 1, "{logged}");

    let refused = detach.run().ok();
    assert!(refused.contains("already running") && refused.lines().count() == 1, "{refused}");
}

#[test]
fn a_file_size_limit_fails_the_task_and_not_the_daemon() {
    let home = Home::new();
    let daemon = serve_from_shell(&home, "ulimit -f 4096; exec \"$0\" serve");
    let task = start(&home.http(), json!({"command": "head -c 9000000 /dev/zero"}));
    assert_eq!(result(&home.http(), &task)["status"], "failed");
    assert!(daemon.is_alive());
}
