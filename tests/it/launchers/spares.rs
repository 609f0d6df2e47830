//! Keepers that are forked ahead of need, or used again after a brief task.

use rustix::process::Signal;

use super::*;
use crate::support::Process;

/// Runs a line that prints nothing, and returns its keeper's pid with its result.
fn kept(rig: &Rig, line: &str) -> (i32, Value) {
    let job = rig.shell(&format!("echo $PPID; {line}"));
    let ended = job.end();
    (job.log().trim().parse().unwrap(), ended)
}

#[test]
fn a_keeper_that_is_used_again_carries_nothing_over() {
    let rig = Rig::new("keeper").unwrap();
    let peak = |ended: &Value| ended["usage"]["peak_memory_bytes"].as_u64().unwrap();
    // On a busy machine the first of a pair may not be brief.
    let (large, small) = eventually_some("a keeper takes a second task", || {
        let (keeper, large) = kept(&rig, "umask 777; cd /; dd if=/dev/zero of=/dev/null bs=40M count=1 2>&-; exit 3");
        let mut others = (0..3).map(|_| kept(&rig, "[ $(umask) != 0777 ] && [ $PWD != / ] && [ ! -e /proc/$$/fd/3 ]"));
        Some((large, others.find(|(other, _)| *other == keeper)?.1))
    });
    assert_has(&small, json!({"status": "succeeded", "exit_code": 0}));
    assert!(peak(&large) > 40 << 20 && peak(&small) < 30 << 20, "{large} {small}");
}

#[test]
fn a_keeper_with_processes_that_were_let_go_takes_no_other_task() {
    let (rig, mut keepers) = (Rig::new("keeper").unwrap(), Vec::new());
    let pids = rig.pids();
    let line = format!("echo $PPID; sleep 600 & {}", pids.publish("$!"));
    for _ in 0..4 {
        let job = rig.launch(json!({"command": line, "leftovers": "leave"}));
        job.end();
        assert!(!keepers.contains(&job.log()));
        keepers.push(job.log());
    }
    assert_eq!(pids.alive().len(), 4);
}

#[test]
fn spare_keepers_that_have_died_are_passed_over_and_the_others_end_with_the_daemon() {
    let rig = Rig::new("keeper").unwrap();
    for _ in 0..5 {
        let (keeper, ended) = kept(&rig, "true");
        assert_has(&ended, json!({"status": "succeeded"}));
        let keeper = Process::open(keeper);
        if keeper.stat(4).and_then(|nursery| Process::open(nursery.parse().ok()?).stat(4)?.parse().ok())
            == rig.daemon_pid()
        {
            keeper.signal(Signal::KILL);
            keeper.wait_gone();
        }
    }
    let keeper = Process::open(kept(&rig, "true").0);
    rig.crash();
    keeper.wait_gone();
}
