//! A recorded pid is never trusted alone.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::support::{Home, Run, eventually};

/// Leaves a task recorded as running, with nothing left of it, as a power cut does.
fn cut_power(home: &Home, launcher: &str) -> String {
    let pids = home.pids();
    let id = start_stored(home, &["--launcher", launcher], &format!("{}; exec sleep 600", pids.publish("$$")));
    let command = pids.wait_for(1).remove(0);
    let parent = keeper_of(&command);
    home.crash();
    for process in [parent, command] {
        process.signal(Signal::KILL);
        process.wait_gone();
    }
    fs::read_dir(home.root().join("keepers")).unwrap().for_each(|file| fs::remove_file(file.unwrap().path()).unwrap());
    id
}

#[test]
fn a_stranger_that_has_a_tasks_pid_is_not_touched() {
    for (launcher, rebooted) in [("keeper", true), ("keeper", false), ("direct", true), ("direct", false)] {
        let home = Home::new();
        let id = cut_power(&home, launcher);
        // It leads a session, as the command did.
        let stranger = home.program("setsid").args(["sleep", "600"]).begin();
        let pid = stranger.process.pid;
        eventually("it has its session", || stranger.process.stat(6) == Some(pid.to_string()));
        let start_ticks: u64 = stranger.process.stat(22).unwrap().parse().unwrap();
        // After a reboot even the start time can be the same.
        edit_record(
            &home,
            &id,
            "$.trace.command",
            &json!({"pid": pid, "start_ticks": start_ticks - u64::from(!rebooted)}),
        );
        if rebooted {
            edit_record(&home, &id, "$.boot_id", &json!("an earlier boot"));
        }

        home.serve();
        let task = home.http().result(&id);
        assert_eq!(task["status"], "lost");
        assert_eq!(task["reason"] == "the machine restarted while it ran", rebooted);
        assert!(stranger.process.is_alive(), "{launcher}, rebooted: {rebooted}");
    }
}

#[test]
fn a_strangers_session_whose_leader_had_the_tasks_pid_is_not_touched() {
    let home = Home::new();
    let (id, pids) = (cut_power(&home, "direct"), home.pids());
    let line = format!("sleep 600 >/dev/null 2>&1 & {}", pids.publish("$!"));
    home.program("setsid").args(["sh", "-c", &line]).run().ok();
    let orphan = pids.wait_for(1).remove(0);
    let leader: i32 = orphan.stat(6).unwrap().parse().unwrap();
    edit_record(&home, &id, "$.trace.command", &json!({"pid": leader, "start_ticks": 1}));

    home.serve();
    assert_eq!(home.http().result(&id)["status"], "lost");
    assert!(orphan.is_alive());
}

#[test]
fn after_a_reboot_a_task_whose_launch_was_not_recorded_is_lost_and_not_run_again() {
    let home = Home::new();
    let id = cut_power(&home, "keeper");
    edit_record(&home, &id, "$.task.pid", &json!(null));
    edit_record(&home, &id, "$.boot_id", &json!("an earlier boot"));
    home.serve();
    assert_eq!(home.http().result(&id)["status"], "lost");
}
