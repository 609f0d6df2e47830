use std::ffi::OsStr;
use std::fs;
use std::net::TcpListener;
use std::os::unix::ffi::OsStrExt;

use super::{assert_refused, listed, shell};
use crate::support::{BINARY, Home, Process, Run};

#[test]
fn racing_first_commands_start_exactly_one_daemon() {
    let home = Home::new();
    let racers: Vec<_> = (0..12).map(|_| home.command(&["run", "--", "true"]).begin()).collect();
    let mut tasks: Vec<_> = racers.into_iter().map(|racer| racer.finish().ok().trim_end().to_owned()).collect();
    let mut known = listed(&home, &[]);
    tasks.sort();
    known.sort();
    assert_eq!(tasks, known);
    // A second daemon would have logged its refusal.
    let log = fs::read_to_string(home.root().join("daemon.log")).unwrap();
    assert!(log.lines().count() == 1 && log.contains("is serving"), "{log}");
}

#[test]
fn the_daemon_holds_nothing_of_its_first_caller() {
    if !crate::support::has_proc() {
        return;
    }
    let home = Home::new();
    let line = "mkdir first; cd first; trap '' USR1 QUIT; exec 7>held; echo $$; \
                TASKWARD_HOME=../home TASKWARD_SESSION=s CLAUDE_CODE_SESSION_ID=c TASKWARD_TASK_ID=t $T list <held";
    let caller = shell(&home, line).ok();
    let daemon = Process::open(home.daemon_pid().unwrap());
    let about = |name: &str| format!("/proc/{}/{name}", daemon.pid);

    assert_eq!(fs::read_link(about("cwd")).unwrap().to_str(), Some("/"));
    assert_eq!(fs::read_to_string(about("comm")).unwrap(), "taskward\n");
    assert_eq!(daemon.stat(6), Some(daemon.pid.to_string()), "it leads a session of its own");
    assert_ne!(daemon.stat(4).unwrap(), caller.trim());
    assert!(!descriptors(daemon.pid).iter().any(|target| target.ends_with("held") || target.ends_with("start.lock")));
    let ignored: u64 = daemon.stat(33).unwrap().parse().unwrap();
    assert_eq!(ignored & (1 << (10 - 1) | 1 << (3 - 1)), 0, "it ignores USR1 or QUIT");
    let environment = fs::read_to_string(about("environ")).unwrap();
    let is_ours = |entry: &&str| entry.contains("TASKWARD_") || entry.contains("CLAUDE");
    let own: Vec<_> = environment.split('\0').filter(is_ours).filter(|&entry| entry != "TASKWARD_PORTABLE=1").collect();
    assert!(own.len() == 1 && own[0].starts_with("TASKWARD_HOME=/"), "{own:?}");
    shell(&home, "rm -r first; $T run --wait -- true").ok();
}

#[test]
fn a_caller_that_ignores_its_children_or_has_no_stdin_can_start_it() {
    let home = Home::new();
    assert_eq!(shell(&home, "trap '' CHLD; exec $T run --wait -- 'echo hi; exit 3' <&-").exits(3).stdout, "hi\n");
}

#[test]
fn a_home_may_have_spaces_a_long_path_or_a_name_that_is_not_utf8() {
    let long = format!("{0}/{0}/{0}", "x".repeat(100));
    for path in [OsStr::new("my home/of tasks"), long.as_ref(), OsStr::from_bytes(b"caf\xe9")] {
        let home = Home::named(path);
        let task = home.start("echo hi; exit 3");
        assert_eq!((home.wait(&task), home.log(&task).as_str()), (3, "hi\n"));
        home.run(&["shutdown"]).ok();
        assert_eq!(home.daemon_pid(), None);
    }
}

#[test]
fn with_no_home_set_it_uses_the_state_and_configuration_folders() {
    let home = Home::named(".local/state/taskward");
    fs::create_dir_all(home.dir().join(".config/taskward")).unwrap();
    fs::write(home.dir().join(".config/taskward/config.toml"), "[limits]\ntimeout = 77\n").unwrap();
    let started = home.command(&["run", "--json", "--", "true"]).env_remove("TASKWARD_HOME").run().json();
    assert_eq!(started["timeout_secs"], 77);
    assert!(home.daemon_pid().is_some());
}

#[test]
fn why_the_daemon_cannot_start_reaches_the_user() {
    let home = Home::with_config("[limits]\nslotz = 3\n");
    assert_refused(home.run(&["run", "--", "touch ran"]), "slotz");

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    home.configure(format!("[http]\nlisten = \"{address}\"\n"));
    assert_refused(home.run(&["run", "--", "touch ran"]), &format!("cannot listen on {address}"));
    assert!(home.daemon_pid().is_none() && !home.dir().join("ran").exists());

    let file = home.root().join("config.toml");
    assert_refused(home.command(&["list"]).env("TASKWARD_HOME", file).run(), "TASKWARD_HOME");
}

#[test]
fn with_autostart_off_a_command_uses_a_served_daemon_and_starts_none() {
    let home = Home::with_config("autostart = false\n");
    assert_refused(home.run(&["list"]), "taskward serve");
    assert_eq!(home.daemon_pid(), None);
    home.serve();
    assert_eq!(home.wait(&home.start("exit 3")), 3);
}

#[test]
fn a_task_may_use_its_daemon_but_not_start_one() {
    let home = Home::new();
    let gate = home.gate();
    let line = format!("{}; {BINARY} list 2>refusal; echo $? >code", gate.wait());
    assert_eq!(home.run(&["run", "--wait", "--", BINARY, "admission"]).ok(), "on\n");
    home.start(&line);
    home.run(&["shutdown"]).ok();
    gate.release();
    let read = |name| fs::read_to_string(home.dir().join(name)).unwrap_or_default();
    crate::support::eventually("the task has tried", || read("code").ends_with('\n'));
    assert!(read("code") == "125\n" && read("refusal").contains("own tasks"), "{}", read("refusal"));
    assert_eq!(home.daemon_pid(), None);
}

#[test]
fn shutdown_returns_when_the_daemon_is_gone_and_never_starts_one() {
    let home = Home::new();
    home.run(&["shutdown"]).ok();
    assert!(!home.root().exists());

    let pids = home.pids();
    let task = home.start(&format!("sleep 600 & {}; wait", pids.publish("$!")));
    pids.wait_for(1);
    let daemon = Process::open(home.daemon_pid().unwrap());
    home.run(&["shutdown"]).ok();
    assert!(!daemon.is_alive() && pids.alive().len() == 1);
    assert!(home.run(&["shutdown", "--stop-tasks"]).exits(0).stderr.contains("stop --all-sessions"));

    assert_eq!(home.status(&task)["status"], "running");
    home.run(&["shutdown", "--stop-tasks"]).ok();
    pids.assert_gone();
    assert_eq!(home.daemon_pid(), None);
}

#[test]
fn racing_shutdowns_all_succeed() {
    let home = Home::new();
    let daemon = home.serve();
    let racers: Vec<_> = (0..4).map(|_| home.command(&["shutdown"]).begin()).collect();
    racers.into_iter().for_each(|racer| drop(racer.finish().ok()));
    daemon.wait_gone();
    assert_eq!(home.daemon_pid(), None);
}

fn descriptors(pid: i32) -> Vec<String> {
    let entries = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    entries.filter_map(|entry| fs::read_link(entry.path()).ok()).map(|target| target.display().to_string()).collect()
}
