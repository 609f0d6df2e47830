//! Stopping many tasks at once. The benchmark has the times; these tests have what the times depend on.

use super::*;
use crate::support::{Process, eventually};

with_launchers!([keeper, direct]: each_of_many_tasks_that_ignore_term_is_killed_with_a_true_reason);
with_launchers!([keeper]:
    keepers_reach_escaped_processes_without_each_reading_the_process_table,
    a_keeper_whose_daemon_is_frozen_finds_escaped_processes_by_itself,
);

const TASKS: usize = 100;

fn with_slots_for_all(rig: &Rig) {
    rig.run(&["shutdown"]).ok();
    rig.configure(format!("[limits]\nslots = {TASKS}\nsession_slots = {TASKS}"));
    rig.serve();
}

fn each_of_many_tasks_that_ignore_term_is_killed_with_a_true_reason(rig: &Rig) {
    with_slots_for_all(rig);
    let pids = rig.pids();
    let line = format!("{DEAF}; setsid sleep 600 & {}; exec sleep 600", pids.publish("$!"));
    let jobs: Vec<_> = (0..TASKS).map(|_| rig.launch(json!({"command": line, "grace_secs": 1}))).collect();
    pids.wait_for(TASKS);
    for stop in jobs.iter().map(Job::begin_stop).collect::<Vec<_>>() {
        let ended = stop.finish().json(200);
        assert_has(&ended, json!({"status": "cancelled", "signal": "KILL", "capture_complete": true}));
        assert!(!ended["reason"].as_str().unwrap().contains("could not be killed"), "{ended}");
    }
    pids.assert_gone();
}

fn reads_so_far(process: &Process) -> usize {
    let counts = fs::read_to_string(format!("/proc/{}/io", process.pid)).unwrap();
    counts.lines().find_map(|line| line.strip_prefix("syscr: ")?.parse().ok()).unwrap()
}

fn keepers_reach_escaped_processes_without_each_reading_the_process_table(rig: &Rig) {
    if !crate::support::has_proc() {
        return;
    }
    with_slots_for_all(rig);
    let (gate, escaped, keepers) = (rig.gate(), rig.pids(), rig.pids());
    let (publish_child, publish_keeper) = (escaped.publish("$!"), keepers.publish("$PPID"));
    let line = format!("setsid sleep 600 & {publish_child}; {DEAF}; {publish_keeper}; {}", gate.wait());
    let jobs: Vec<_> = (0..TASKS).map(|_| rig.launch(json!({"command": line, "grace_secs": ENDLESS_GRACE}))).collect();
    let keepers = keepers.wait_for(TASKS);
    let before: usize = keepers.iter().map(reads_so_far).sum();

    let stops: Vec<_> = jobs.iter().map(Job::begin_stop).collect();
    eventually("the escaped processes have had TERM", || escaped.alive().is_empty());
    let reads = keepers.iter().map(reads_so_far).sum::<usize>() - before;
    // One scan takes a read or more for each of a task's three processes.
    assert!(reads < TASKS * TASKS, "{reads} reads");
    jobs.iter().for_each(|_| gate.release());
    stops.into_iter().for_each(|stop| assert_has(&stop.finish().json(200), json!({"status": "cancelled"})));
}

fn a_keeper_whose_daemon_is_frozen_finds_escaped_processes_by_itself(rig: &Rig) {
    let (pids, daemon) = (rig.pids(), Process::open(rig.daemon_pid().unwrap()));
    let job =
        rig.launch(json!({"command": format!("setsid sleep 600 & {}; wait", pids.publish("$!")), "timeout_secs": 3}));
    let escaped = pids.wait_for(1).remove(0);
    daemon.signal(rustix::process::Signal::STOP);
    escaped.wait_gone();
    daemon.signal(rustix::process::Signal::CONT);
    assert_has(&job.end(), json!({"status": "timed_out"}));
}
