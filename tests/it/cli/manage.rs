//! status, list, stop, extend, signal, rerun and clean.

use std::fs;

use super::{NONE, assert_refused, id_of, ids, listed, start_and_end, unread};
use crate::support::{Home, Run, eventually};

#[test]
fn a_task_is_found_by_id_or_prefix_anywhere_and_by_name_in_its_session() {
    let home = Home::new();
    let name = "a/b ?c#%2e..é";
    let (older, newer) = (home.start_with(&["--name", name], "true"), home.start_with(&["--name", name], "true"));
    assert_eq!(id_of(&home.status(name)), newer);
    assert_eq!(id_of(&home.run(&["status", "--json", "--session", "other", &older[..10]]).json()), older);
    assert_refused(home.run(&["status", "--session", "other", name]), "unknown task");
    home.start_with(&["--name", "0123456789ab"], "exit 3");
    assert_eq!(home.wait("0123456789ab"), 3);
}

#[test]
fn status_shows_how_a_task_ended_and_consumes_nothing() {
    let home = Home::new();
    let task = start_and_end(&home, &["--label", "k=v"], "exit 3");
    let shown = home.run(&["status", &task]).ok();
    let lines: Vec<String> = shown.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for line in [&format!("id {task}"), "command exit 3", "status failed", "exit 3", "timeout 30m", "label k=v"] {
        assert!(lines.iter().any(|shown| shown == line), "{line} is not in {shown}");
    }
    assert_eq!(unread(&home), [task]);
}

#[test]
fn list_shows_this_sessions_running_tasks_and_the_latest_20() {
    let home = Home::new();
    let gate = home.gate();
    assert_eq!(home.run(&["list"]).ok(), "");
    let running = home.start(&gate.wait());
    let foreign = home.start_with(&["--session", "other"], "true");
    let mut ended: Vec<String> = (0..23).map(|_| home.start("true")).collect();
    ended.iter().for_each(|task| assert_eq!(home.wait(task), 0));
    ended.reverse();

    let table = home.run(&["list"]).ok();
    let rows: Vec<&str> = table.lines().collect();
    assert!(rows.len() == 23 && rows[1].starts_with(&ended[0]) && rows[21].starts_with(&running), "{table}");
    assert!(rows[22].starts_with("3 more"), "{table}");
    assert_eq!(listed(&home, &["--status", "running"]), [running]);
    assert_eq!(listed(&home, &["--limit", "2", "--before", &ended[0]]), ended[1..3]);
    let everyones = home.run(&["list", "--all-sessions", "--limit", "100"]).ok();
    assert!(everyones.lines().any(|row| row.starts_with(&foreign) && row.contains("other")), "{everyones}");
}

#[test]
fn stop_returns_once_the_processes_are_gone_and_consumes_only_its_own_notices() {
    let home = Home::new();
    let pids = home.pids();
    let deaf = format!("trap '' TERM; sleep 600 & {}; wait", pids.publish("$!"));
    let [own, other] = [(); 2].map(|()| home.start_with(&["--grace", "0"], &deaf));
    pids.wait_for(2);
    assert!(home.run(&["stop", &own]).ok().contains("cancelled"));
    assert_eq!(ids(&home.run(&["stop", "--json", "--session", "other", &other]).json()), [other.as_str()]);
    pids.assert_gone();
    assert_eq!(unread(&home), [other]);
    assert!(home.run(&["stop", &own]).ok().contains("cancelled"));
}

#[test]
fn several_tasks_are_stopped_side_by_side() {
    let home = Home::new();
    // Each ends only once the other has had its SIGTERM.
    let tasks = [("a", "b"), ("b", "a")].map(|(own, other)| {
        let on_term = format!("touch {own}; until [ -e {other} ]; do sleep 0.01; done; exit");
        home.start_with(&["--grace", "1h"], &format!("trap '{on_term}' TERM; echo ready; sleep 600 & wait"))
    });
    eventually("both are ready", || tasks.iter().all(|task| home.log(task) == "ready\n"));
    assert_eq!(ids(&home.run(&["stop", "--json", &tasks[0], &tasks[1]]).json()), tasks);
}

#[test]
fn a_queued_task_that_is_stopped_with_the_one_ahead_of_it_never_starts() {
    let home = Home::with_config("[limits]\nslots = 1\n");
    let (running, queued) = (home.start("sleep 600"), home.start("true"));
    home.run(&["stop", &running, &queued]).ok();
    assert!(home.status(&queued)["started_at"].is_null());
}

#[test]
fn stop_reaches_as_far_as_it_is_told_and_a_typo_stops_nothing() {
    let home = Home::new();
    let (own, foreign) = (home.start("sleep 600"), home.start_with(&["--session", "other"], "sleep 600"));
    assert_refused(home.run(&["stop", &own, "typo"]), "unknown task");
    assert_eq!(ids(&home.run(&["stop", "--json", "--all"]).json()), [own]);
    assert_eq!(ids(&home.run(&["stop", "--json", "--all-sessions"]).json()), [foreign]);
    assert_eq!(home.run(&["stop", "--all"]).ok(), "");
    assert_eq!(unread(&home), NONE);
}

#[test]
fn extend_sets_the_timeout_and_refuses_one_that_has_passed() {
    let home = Home::new();
    let task = home.start("sleep 1.1; echo late; sleep 600");
    assert!(home.run(&["extend", &task, "2h"]).ok().contains("2h"));
    assert_eq!(home.run(&["extend", "--json", "--timeout", "3h", &task]).json()["timeout_secs"], 10_800);
    eventually("a second has passed", || home.log(&task) == "late\n");
    assert_refused(home.run(&["extend", &task, "1"]), "counts from the start");
    assert_eq!(home.status(&task)["timeout_secs"], 10_800);
    home.run(&["stop", &task]).ok();
    assert_refused(home.run(&["extend", &task, "1h"]), &task);
}

#[test]
fn signal_reaches_the_command() {
    let home = Home::new();
    let gate = home.gate();
    let line = format!("trap 'exit 42' USR1; ({} ; true) & echo ready; wait", gate.wait());
    let task = home.start_with(&["--name", "server"], &line);
    eventually("the trap is set", || home.log(&task) == "ready\n");
    assert!(home.run(&["signal", "server", "sigusr1"]).ok().contains("USR1"));
    assert_eq!(home.wait(&task), 42);
    assert_refused(home.run(&["signal", "server", "INT"]), &task);
}

#[test]
fn rerun_repeats_the_first_request_and_not_its_callers_surroundings() {
    let home = Home::new();
    let first = start_and_end(&home, &["--name", "job", "--env", "WORD=first"], "echo $WORD >>runs");
    let again = home.command(&["rerun", "job"]).env("WORD", "second").current_dir("/").run().ok();
    assert_eq!(home.wait(again.trim_end()), 0);
    assert_eq!(listed(&home, &[]), [again.trim_end(), &first]);
    assert_eq!(fs::read_to_string(home.dir().join("runs")).unwrap(), "first\nfirst\n");
}

#[test]
fn clean_removes_only_the_final_tasks_that_it_is_told_to() {
    let home = Home::new();
    let running = home.start("sleep 600");
    let [named, good, _failed] = ["true", "true", "false"].map(|line| start_and_end(&home, &[], line));
    let foreign = start_and_end(&home, &["--session", "other"], "true");
    let removed = |args: &[&str]| home.run(&[&["clean", "--json"], args].concat()).json()["removed"].clone();

    assert_refused(home.run(&["clean", &named, &running]), "still running");
    assert_eq!(home.run(&["clean", &named, &named]).ok(), "removed 1 task\n");
    assert_eq!(removed(&["--older-than", "1h"]), 0);
    assert_eq!(removed(&["--status", "failed"]), 1);
    assert_eq!(listed(&home, &[]), [good, running.clone()]);
    assert_eq!(removed(&[]), 1);
    assert_eq!(listed(&home, &["--all-sessions"]), [foreign, running]);
    assert_eq!(removed(&["--all-sessions"]), 1);
    assert_eq!(fs::read_dir(home.root().join("logs")).unwrap().count(), 1);
}
