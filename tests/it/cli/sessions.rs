use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde_json::json;

use super::{NONE, assert_refused, ids, unread};
use crate::support::{Home, Run};

#[test]
fn the_session_is_the_flag_else_the_variable_else_the_conversation_else_default() {
    let home = Home::new();
    let session = |flags: &[&str], own: &str, hosts: &str| {
        let mut run = home.command(&[flags, &["run", "--json", "--", "true"]].concat());
        run.env("TASKWARD_SESSION", own).env("CLAUDE_CODE_SESSION_ID", hosts).run().json()["session"].clone()
    };
    assert_eq!(session(&["--session", "flag"], "own", "host"), "flag");
    assert_eq!(session(&[], "own", "host"), "own");
    assert_eq!(session(&[], "", "host"), "host");
    assert_eq!(session(&[], "", ""), "default");
    for bad in [&b"\xff"[..], b"two\nlines"] {
        let ran = home.command(&["list"]).env("TASKWARD_SESSION", OsStr::from_bytes(bad)).run();
        assert_refused(ran, "TASKWARD_SESSION");
    }
}

#[test]
fn a_sessions_name_stays_text_in_every_path_and_query() {
    let home = Home::new();
    for name in ["a/b?c=d&e #%41+é", ".."] {
        let task = home.start_with(&["--session", name], "sleep 600");
        assert_eq!(ids(&home.run(&["list", "--json", "--session", name]).json()), [task.as_str()]);
        assert_eq!(home.run(&["session", "show", "--json", name]).json()["running"], 1);
        assert_eq!(ids(&home.run(&["session", "stop", "--json", name]).json()), [task.as_str()]);
        assert!(home.run(&["inbox", "--session", name]).ok().contains(&task));
    }
}

#[test]
fn set_changes_only_what_it_names_and_default_resets_it() {
    let home = Home::new();
    let set = |flags: &str| {
        let session = home.run(&format!("session set --json {flags}").split(' ').collect::<Vec<_>>()).json();
        json!(["slots", "task_bytes", "session_bytes", "evict", "lease_secs"].map(|field| &session[field]))
    };
    let all = "--slots 2 --task-bytes 1KiB --session-bytes 2KiB --evict false --lease 1h";
    assert_eq!(set(all), json!([2, 1024, 2048, false, 3600]));
    assert_eq!(set("--slots default --lease default"), json!([8, 1024, 2048, false, null]));
    assert_eq!(set("other --slots 3"), json!([3, 32 << 20, 1 << 30, true, null]));
    assert_refused(home.run(&["session", "set", "--slots", "0"]), "slots");

    assert!(home.run(&["session", "show"]).ok().contains("0 B of 2.0 KiB"));
    let table = home.run(&["session", "list"]).ok();
    let names: Vec<_> = table.lines().map(|row| row.split(' ').next().unwrap()).collect();
    assert_eq!(names, ["NAME", "default", "other"]);
}

#[test]
fn close_stops_the_sessions_tasks_with_no_notice_and_removes_its_logs() {
    let home = Home::new();
    let (own, foreign) = (home.start("sleep 600"), home.start_with(&["--session", "other"], "sleep 600"));
    assert!(home.run(&["session", "close"]).ok().starts_with(&own));
    assert_eq!([&home.status(&own)["status"], &home.status(&foreign)["status"]], ["cancelled", "running"]);
    assert!(!home.root().join(format!("logs/{own}.log")).exists());
    assert_eq!(unread(&home), NONE);
}

#[test]
fn admission_off_stops_every_task_and_refuses_starts_until_it_is_on() {
    let home = Home::new();
    let task = home.start("sleep 600");
    assert_eq!(home.run(&["admission"]).ok(), "on\n");
    assert_eq!(home.run(&["admission", "off"]).ok(), "off\n");
    assert_eq!(home.status(&task)["status"], "cancelled");
    assert_refused(home.run(&["run", "--", "true"]), "admission");
    assert_eq!(home.run(&["admission", "--json"]).json(), json!({"open": false}));
    assert_eq!(home.run(&["admission", "on"]).ok(), "on\n");
    assert_eq!(home.wait(&home.start("true")), 0);
}
