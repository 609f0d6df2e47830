//! The log: exact, bounded and private.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::stopping::slow_to_leave;
use super::*;

with_launchers!([direct, keeper, tmux]:
    the_log_holds_every_byte_as_it_was_written,
    both_outputs_stay_in_order_even_when_reopened,
    output_of_exactly_the_limit_is_no_overflow,
    one_byte_more_is_an_overflow_even_as_the_command_exits,
    a_flood_is_cut_at_the_limit_and_only_that_task_stops,
    an_overflow_during_a_stop_leaves_the_cause_standing,
    concurrent_floods_fill_a_session_to_the_byte,
    a_full_session_evicts_its_oldest_final_log,
    a_log_that_cannot_be_created_refuses_the_start,
    a_log_that_vanishes_fails_the_task,
    a_log_that_vanishes_during_a_stop_is_added_to_the_reason,
    every_file_is_private_whatever_the_umask,
);
#[cfg(target_os = "linux")]
with_launchers!([direct, keeper, tmux]: a_log_that_cannot_be_written_fails_the_task);

fn the_log_holds_every_byte_as_it_was_written(rig: &Rig) {
    let mut data = vec![0; 3_000_017];
    fastrand::Rng::with_seed(1).fill(&mut data);
    fs::write(rig.dir().join("data"), &data).unwrap();
    let job = rig.shell("cat data");
    assert_has(&job.end(), json!({"status": "succeeded", "bytes": data.len(), "capture_complete": true}));
    assert!(fs::read(&job.log_path).unwrap() == data);
}

fn both_outputs_stay_in_order_even_when_reopened(rig: &Rig) {
    let job = rig.shell("for i in $(seq 200); do echo o$i; echo e$i >&2; echo r$i >/dev/stderr; done");
    assert_eq!(job.output(), (1..=200).map(|i| format!("o{i}\ne{i}\nr{i}\n")).collect::<String>());
}

fn output_of_exactly_the_limit_is_no_overflow(rig: &Rig) {
    for limit in [1, 65_536, 100_003] {
        let task = rig.launch(json!({"command": format!("head -c {limit} /dev/zero"), "task_bytes": limit})).end();
        assert_has(&task, json!({"status": "succeeded", "bytes": limit, "capture_complete": true}));
    }
}

fn one_byte_more_is_an_overflow_even_as_the_command_exits(rig: &Rig) {
    for limit in [1, 65_536, 100_003] {
        let job = rig.launch(json!({"command": format!("head -c {} /dev/zero", limit + 1), "task_bytes": limit}));
        assert_has(&job.end(), json!({"status": "output_limit", "bytes": limit, "capture_complete": false}));
        assert_eq!(job.log().len(), limit);
    }
}

fn a_flood_is_cut_at_the_limit_and_only_that_task_stops(rig: &Rig) {
    let (gate, pids) = (rig.gate(), rig.pids());
    let neighbour = rig.shell(&format!("{}; echo fine", gate.wait()));
    let line = format!("{DEAF}; {}; exec seq 1000000000", pids.publish("$$"));
    let job = rig.launch(json!({"command": line, "task_bytes": 300_001, "grace_secs": 0}));
    assert_has(&job.end(), json!({"status": "output_limit", "bytes": 300_001, "capture_complete": false}));
    pids.assert_gone();
    assert!(job.log() == (1..60_000).map(|n| format!("{n}\n")).collect::<String>()[..300_001]);
    gate.release();
    assert_eq!(neighbour.output(), "fine\n");
}

fn an_overflow_during_a_stop_leaves_the_cause_standing(rig: &Rig) {
    let gate = rig.gate();
    let job = rig.launch(json!({"command": slow_to_leave(&gate), "task_bytes": 9, "grace_secs": ENDLESS_GRACE}));
    job.wait_for_log("ready");
    gate.release();
    let task = job.stop();
    // Exit code 0 shows that writing past the cut neither blocked nor killed its clean-up.
    assert_has(&task, json!({"status": "cancelled", "exit_code": 0, "capture_complete": false}));
    assert_reason_has(&task, "output was lost");
    assert_eq!(job.log(), "ready\nlea");
}

fn concurrent_floods_fill_a_session_to_the_byte(rig: &Rig) {
    rig.set_session(json!({"session_bytes": 1_000_003, "evict": false}));
    let gate = rig.gate();
    let jobs = [(); 4].map(|()| rig.shell(&format!("{}; exec yes", gate.wait())));
    jobs.iter().for_each(|_| gate.release());
    for job in &jobs {
        let task = job.end();
        assert_has(&task, json!({"status": "output_limit", "bytes": job.log().len()}));
    }
    assert_eq!(jobs.iter().map(|job| job.log().len()).sum::<usize>(), 1_000_003);
    rig.request(json!({"command": "true"})).error(429, "budget_exhausted");
    assert_eq!(rig.launch(json!({"command": "echo fine", "session": "other"})).output(), "fine\n");
}

fn a_full_session_evicts_its_oldest_final_log(rig: &Rig) {
    rig.set_session(json!({"session_bytes": 250}));
    let [oldest, kept, newest] = [1, 2, 3].map(|n| {
        let job = rig.shell(&format!("printf %0100d {n}"));
        assert_eq!(job.output().len(), 100);
        job
    });
    assert_has(&oldest.end(), json!({"status": "succeeded", "log_evicted": true, "output": format!("{:0100}", 1)}));
    assert!(!Path::new(&oldest.log_path).exists());
    assert_eq!(kept.log().len() + newest.log().len(), 200);
}

fn a_log_that_cannot_be_created_refuses_the_start(rig: &Rig) {
    let logs = rig.root().join("logs");
    fs::remove_dir(&logs).unwrap();
    fs::write(&logs, "").unwrap();
    rig.set_session(json!({"slots": 1}));
    assert!(rig.request(json!({"command": "touch ran"})).error(500, "storage").contains("log"));
    assert_eq!(rig.http().get("/v1/tasks").json(200)["total"], 0);

    fs::remove_file(&logs).unwrap();
    fs::create_dir(&logs).unwrap();
    assert_eq!(rig.shell("echo fine").output(), "fine\n");
    assert!(!rig.dir().join("ran").exists());
}

#[cfg(target_os = "linux")]
fn a_log_that_cannot_be_written_fails_the_task(rig: &Rig) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let largest_file = Some(4_000_001);
    let daemon = Pid::from_raw(rig.daemon_pid().unwrap()).unwrap();
    prlimit(Some(daemon), Resource::Fsize, Rlimit { current: largest_file, maximum: None }).unwrap();
    let job = rig.shell("yes");
    let task = job.end();
    assert_has(&task, json!({"status": "failed", "capture_complete": false, "bytes": largest_file}));
    assert_reason_has(&task, "log");
    assert_eq!(Some(job.log().len() as u64), largest_file);
}

fn a_log_that_vanishes_fails_the_task(rig: &Rig) {
    for afterwards in ["echo more; sleep 600", "exit 0"] {
        let (gate, pids) = (rig.gate(), rig.pids());
        let job = rig.shell(&format!("{}; echo ready; {}; {afterwards}", pids.publish("$$"), gate.wait()));
        job.wait_for_log("ready");
        fs::remove_file(&job.log_path).unwrap();
        gate.release();
        let task = job.end();
        assert_has(&task, json!({"status": "failed", "capture_complete": false}));
        assert_reason_has(&task, "log");
        pids.assert_gone();
    }
}

fn a_log_that_vanishes_during_a_stop_is_added_to_the_reason(rig: &Rig) {
    let gate = rig.gate();
    let job = rig.launch(json!({"command": slow_to_leave(&gate), "grace_secs": ENDLESS_GRACE}));
    job.wait_for_log("ready");
    let stop = job.begin_stop();
    job.wait_for_log("leaving");
    fs::remove_file(&job.log_path).unwrap();
    gate.release();
    let task = stop.finish().json(200);
    assert_has(&task, json!({"status": "cancelled", "capture_complete": false}));
    assert_reason_has(&task, "output was lost");
}

fn assert_private(path: &Path) {
    let mode = path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(format!("{mode:o}"), if path.is_dir() { "700" } else { "600" }, "{}", path.display());
    fs::read_dir(path).into_iter().flatten().for_each(|entry| assert_private(&entry.unwrap().path()));
}

fn every_file_is_private_whatever_the_umask(rig: &Rig) {
    rig.shell("echo secret; sleep 600").wait_for_log("secret");
    assert_private(rig.root());
}
