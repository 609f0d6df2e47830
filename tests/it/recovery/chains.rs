//! Tasks that wait for others, through crashes of the daemon.
//!
//! `TASKWARD_LONG_TESTS=1` makes the chain 1,000 tasks long, and `TASKWARD_CHAIN` sets any length.

use std::{env, fs};

use nix::sys::resource::{UsageWho, getrusage};
use serde_json::json;

use super::*;
use crate::support::{Run, eventually};

/// Where each daemon in turn dies, as soon as it gets there.
const POINTS: [&str; 7] = ["finished", "settled", "released", "bound", "forked", "spec-sent", "greeted"];
const KILLS: usize = 10;

#[test]
fn a_chain_runs_in_order_and_each_link_once_through_kills_of_the_daemon() {
    let default = if env::var_os("TASKWARD_LONG_TESTS").is_some() { 1000 } else { 40 };
    let length: usize = env::var("TASKWARD_CHAIN").map_or(default, |length| length.parse().unwrap());
    let home = Home::new();
    let (gate, stretch) = (home.gate(), length / KILLS);
    home.serve();
    let mut ids: Vec<String> = Vec::new();
    for link in 0..length {
        // The first link of each stretch waits for the test, so that the kills are spread over the whole chain.
        let pause = if link % stretch == 0 { gate.wait() } else { ":".into() };
        let request = json!({
            "command": format!("echo {link} >>runs; {pause}"), "cwd": home.dir(), "after": Vec::from_iter(ids.last()),
        });
        ids.push(try_post(&home, "/v1/tasks", &request).unwrap()["id"].as_str().unwrap().to_owned());
    }
    let runs = || fs::read_to_string(home.dir().join("runs")).unwrap_or_default();
    for (round, first) in (0..length).step_by(stretch).enumerate() {
        eventually("the stretch has begun", || runs().lines().count() > first);
        home.crash();
        let daemon = home.command(&["serve"]).env("TASKWARD_CRASH_AT", POINTS[round % POINTS.len()]).begin();
        gate.release();
        assert_eq!(daemon.finish().code, -9);
        home.serve();
    }
    assert_eq!(home.http().result(ids.last().unwrap())["status"], "succeeded");
    assert_eq!(runs(), numbers(0, length as u32 - 1));
    assert_eq!(completions(&home), ids);

    drop(home);
    let used = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    println!("{length} tasks; the daemons used {} of CPU", used.user_time() + used.system_time());
}

#[test]
fn a_crash_between_a_result_and_its_dependants_neither_strands_nor_wrongly_starts_them() {
    let cases = [("finished", 0), ("settled", 0), ("finished", 3), ("settled", 3)];
    for (point, code) in cases {
        let home = Home::new();
        let (daemon, gate) = (serve_until(&home, point), home.gate());
        let head = home.start(&format!("{}; exit {code}", gate.wait()));
        let second = home.start_with(&["--after", &head], "echo second >>runs");
        let third = home.start_with(&["--after", &second], "echo third >>runs");
        gate.release();
        daemon.wait_gone();
        if point != "finished" {
            // As retention would, before anything else has looked at it.
            let store = rusqlite::Connection::open(home.root().join("store.db")).unwrap();
            assert_eq!(store.execute("DELETE FROM tasks WHERE id = ?", [&head]).unwrap(), 1);
        }

        home.serve();
        let (last, runs) = (home.http().result(&third), fs::read_to_string(home.dir().join("runs")).ok());
        if code == 0 {
            assert_eq!((&last["status"], runs.as_deref()), (&json!("succeeded"), Some("second\nthird\n")), "{point}");
        } else {
            assert_eq!((&last["status"], runs), (&json!("skipped"), None), "{point}");
            assert!(last["reason"].as_str().unwrap().contains(&head), "{last}");
        }
        assert!(completions(&home).ends_with(&[second, third]), "{point}");
    }
}

#[test]
fn a_task_that_ends_with_its_daemon_skips_the_survivors_that_wait_for_it() {
    for (crashes, ending) in [(true, "ended as lost"), (false, "ended as cancelled")] {
        let home = Home::new();
        home.serve();
        let head = start_stored(&home, &["--launcher", "direct"], "sleep 600");
        let dependant = home.start_with(&["--after", &head], "true");
        if crashes {
            home.crash();
        } else {
            home.run(&["shutdown"]).ok();
        }
        home.serve();
        let task = home.http().result(&dependant);
        assert!(task["status"] == "skipped" && task["reason"].as_str().unwrap().contains(ending), "{task}");
    }
}
