//! Idle processes never wake up to poll.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::dashboards::console::Link;
use crate::support::Home;

/// Longer than the period of any useful poll, and than any pause between two checks for a prompt.
const QUIET: Duration = Duration::from_secs(10);
/// Those checks go on for about half a minute.
const SETTLED_BY: Duration = Duration::from_secs(120);

/// How often all threads of these processes have gone to sleep.
fn sleeps(pids: &[i32]) -> u64 {
    let threads = pids.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task")).unwrap());
    let count = |status: String| {
        status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:")?.trim().parse::<u64>().ok())
    };
    threads.filter_map(|thread| count(fs::read_to_string(thread.ok()?.path().join("status")).ok()?)).sum()
}

#[test]
fn a_daemon_with_running_tasks_and_waiting_callers_and_its_keepers_do_not_wake() {
    let home = Home::new();
    let (daemon, keepers) = (home.serve(), home.pids());
    home.wait(&home.start("true"));
    let id = home.start(&format!("{}; sleep 600", keepers.publish("$PPID")));
    let unread = "x\n".repeat(50_000);
    for wiring in ["--pty", "--stderr=separate"] {
        let flags = [wiring, "--service", "--idle-timeout=10m", "--stdin-open", "--stdin", &unread];
        home.start_with(&flags, &format!("{}; sleep 600", keepers.publish("$PPID")));
        home.start_with(&[&flags[..], &["--launcher=direct"]].concat(), "sleep 600");
    }
    home.start_with(&["--pty"], "read -p 'Name: ' name");
    let http = home.http();
    let _callers = [
        http.open("POST", &format!("/v1/tasks/{id}/wait"), ""),
        http.open("GET", &format!("/v1/tasks/{id}/log?follow=true"), ""),
        http.open("POST", "/v1/sessions/default/inbox/claim", json!({"wait_secs": 600}).to_string()),
        http.open("GET", "/v1/events", ""),
    ];
    let page = Link::new(&home).sign_in();
    let mut console =
        ["overview", &format!("tasks/{id}/log")].map(|it| page.open("GET", &format!("/console/api/{it}"), ""));
    assert!(console.iter_mut().all(|stream| stream.head().status == 200));
    let pids: Vec<i32> = keepers.wait_for(3).iter().map(|keeper| keeper.pid).chain([daemon.pid]).collect();

    let (mut seen, mut since, began) = (0, Instant::now(), Instant::now());
    while since.elapsed() <= QUIET {
        assert!(began.elapsed() < SETTLED_BY, "they keep waking");
        std::thread::sleep(Duration::from_millis(100));
        let now = sleeps(&pids);
        if now != std::mem::replace(&mut seen, now) {
            since = Instant::now();
        }
    }
    assert!(seen > 0);
    home.run(&["stop", &id]).ok();
}
