//! What only a keeper can do: hold on to every descendant, and measure them.

use rustix::process::Signal;

use super::*;
use crate::support::eventually;

with_launchers!([keeper, tmux]:
    a_new_session_does_not_escape,
    job_control_does_not_escape,
    a_double_fork_with_an_empty_environment_does_not_escape,
    an_escaped_process_gets_term_before_kill,
    a_daemon_left_by_the_command_is_a_leftover,
    a_tree_that_forks_while_being_stopped_does_not_escape,
    signals_to_the_keeper_do_not_free_the_task,
    the_keeper_goes_with_its_task,
    usage_counts_the_time_and_memory_of_orphans_too,
);

/// Stops a deaf task whose `line` leaves one process in `$!` and then runs `PUBLISH`.
#[track_caller]
fn assert_cannot_escape(rig: &Rig, line: &str) {
    let pids = rig.pids();
    let line = format!("{DEAF}; {}; {}; sleep 600", pids.publish("$$"), line.replace("PUBLISH", &pids.publish("$!")));
    let job = rig.launch(json!({"command": line, "grace_secs": 0}));
    let [shell, escaped] = &pids.wait_for(2)[..] else { panic!("more than two pids") };
    eventually("it has left the group", || escaped.stat(5) != shell.stat(5));
    assert!(escaped.is_alive());
    assert_has(&job.stop(), json!({"status": "cancelled"}));
    pids.assert_gone();
}

fn a_new_session_does_not_escape(rig: &Rig) {
    assert_cannot_escape(rig, "setsid sleep 600 & PUBLISH");
}

fn job_control_does_not_escape(rig: &Rig) {
    assert_cannot_escape(rig, "bash -c 'set -m; sleep 600 & PUBLISH; wait'");
}

fn a_double_fork_with_an_empty_environment_does_not_escape(rig: &Rig) {
    if !crate::support::has_linux_back_end() {
        return;
    }
    assert_cannot_escape(rig, "(env -i setsid sleep 600 >/dev/null 2>&1 & PUBLISH)");
}

fn an_escaped_process_gets_term_before_kill(rig: &Rig) {
    let gate = rig.gate();
    let env = json!({"INNER": stopping::slow_to_leave(&gate)});
    let line = "(setsid sh -c \"$INNER\" &); exec sleep 600";
    let job = rig.launch(json!({"command": line, "env": env, "grace_secs": ENDLESS_GRACE}));
    job.wait_for_log("ready");
    gate.release();
    assert_has(&job.stop(), json!({"status": "cancelled"}));
    assert_eq!(job.log(), "ready\nleaving\nbye\n");
}

fn a_daemon_left_by_the_command_is_a_leftover(rig: &Rig) {
    if !crate::support::has_linux_back_end() {
        return;
    }
    let pids = rig.pids();
    let task = rig.shell(&format!("(env -i setsid sleep 600 >/dev/null 2>&1 & {})", pids.publish("$!"))).end();
    pids.assert_gone();
    assert_has(&task, json!({"status": "succeeded", "leftover_processes": 1}));
}

fn a_tree_that_forks_while_being_stopped_does_not_escape(rig: &Rig) {
    if !crate::support::has_linux_back_end() {
        return;
    }
    // Each generation starts the next in a new session and exits, so no pid lasts. All of them inherit a lock, which
    // is free only when none is left. The chain also ends by itself, when the scratch folder is removed.
    fs::write(rig.dir().join("hop"), format!("{DEAF}; echo hop; setsid sh ./hop &")).unwrap();
    let job = rig.launch(json!({"command": "exec 9>held; flock 9; sh ./hop; sleep 600", "grace_secs": 0}));
    job.wait_for_log(&"hop\n".repeat(10));
    let held = fs::File::open(rig.dir().join("held")).unwrap();
    assert!(held.try_lock().is_err());
    let task = job.stop();
    assert!(held.try_lock().is_ok(), "a process is left of {task:#}");
    assert!(!task["reason"].as_str().unwrap().contains("could not be killed"));
}

fn signals_to_the_keeper_do_not_free_the_task(rig: &Rig) {
    let (keepers, pids) = (rig.pids(), rig.pids());
    let line = format!("{DEAF}; {}; setsid sleep 600 & {}; wait", keepers.publish("$PPID"), pids.publish("$!"));
    let job = rig.launch(json!({"command": line, "grace_secs": 0}));
    pids.wait_for(1);
    let keeper = keepers.wait_for(1).remove(0);
    [Signal::TERM, Signal::HUP, Signal::INT, Signal::STOP].into_iter().for_each(|signal| keeper.signal(signal));
    assert_has(&job.stop(), json!({"status": "cancelled", "signal": "KILL"}));
    pids.assert_gone();
}

fn the_keeper_goes_with_its_task(rig: &Rig) {
    let keepers = rig.pids();
    rig.shell(&keepers.publish("$PPID")).output();
    let stopped = rig.shell(&format!("{}; sleep 600", keepers.publish("$PPID")));
    keepers.wait_for(2);
    stopped.stop();
    eventually("the keepers are gone", || keepers.alive().is_empty());
    eventually("their files are gone", || fs::read_dir(rig.root().join("keepers")).unwrap().count() == 0);
}

fn usage_counts_the_time_and_memory_of_orphans_too(rig: &Rig) {
    if !crate::support::has_linux_back_end() {
        return;
    }
    // The loop ends after 50 ticks, or half a second, of its own CPU time, however loaded the machine is.
    let spin = "until read -ra stat </proc/self/stat; ((stat[13] + stat[14] >= 50)); do :; done";
    let line = format!("(dd if=/dev/zero of=/dev/null bs=64M count=1; {spin}) &");
    let busy = &rig.launch(json!({"command": line, "leftovers": "wait"})).end()["usage"];
    assert!((0.5..30.0).contains(&busy["cpu_secs"].as_f64().unwrap()), "{busy}");
    assert!((60 << 20..256 << 20).contains(&busy["peak_memory_bytes"].as_u64().unwrap()), "{busy}");

    let idle = &rig.shell("true").end()["usage"];
    assert!(idle["cpu_secs"].as_f64().unwrap() < 0.5, "{idle}");
    assert!((1..60 << 20).contains(&idle["peak_memory_bytes"].as_u64().unwrap()), "{idle}");
}
