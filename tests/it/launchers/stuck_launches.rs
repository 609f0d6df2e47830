//! Launches that cannot go on. They can be stopped, and a task that is final never starts.

use rustix::process::Signal;
use taskward_actors::os::process;

use super::*;
use crate::support::{HangingFolder, Process, eventually, is_portable};

with_launchers!([keeper, tmux, direct]:
    a_launch_goes_on_when_its_folder_recovers,
    a_task_stopped_in_a_hanging_folder_never_starts,
    a_task_that_timed_out_in_a_hanging_folder_never_starts,
    a_task_that_ended_after_a_crash_never_starts_when_its_folder_recovers,
    a_task_stopped_while_its_path_hangs_never_starts,
);
with_launchers!([keeper]:
    a_task_stopped_while_the_fork_server_is_paused_never_starts,
    a_fork_server_that_is_paused_or_killed_is_replaced,
    a_launch_that_waits_in_a_paused_fork_server_runs_once_after_a_crash,
);

/// A request for a command that leaves a file behind.
fn leaving_a_trace(rig: &Rig, mut fields: Value) -> Value {
    fields["argv"] = json!(["touch", rig.dir().join("ran")]);
    fields
}

/// The task's process that has not reached its `exec`.
fn hung_process(job: &Job<'_>) -> Option<Process> {
    // The portable back end gives it no name. It has its three streams, and one pipe to report a failure.
    let is_unnamed_child = |pid| {
        let about = |name| format!("/proc/{pid}/{name}");
        let home = format!("HOME={}\0", job.rig.dir().display());
        fs::read_dir(about("fd")).is_ok_and(|open| open.count() == 4)
            && fs::read_link(about("fd/1")).is_ok_and(|stdout| stdout.to_string_lossy().starts_with("pipe:"))
            && fs::read_to_string(about("environ")).is_ok_and(|variables| variables.contains(&home))
    };
    let is_hung = |entry: &process::Entry| match is_portable() {
        true => entry.program.starts_with("taskward") && is_unnamed_child(entry.id.pid),
        false => entry.program == format!("tw-{}", job.id),
    };
    process::scan().unwrap().into_iter().find(is_hung).map(|entry| Process::open(entry.id.pid))
}

#[track_caller]
fn assert_never_ran(rig: &Rig, ended: &Value) {
    assert!(!ended["reason"].as_str().unwrap().contains("could not be killed"), "{ended:#}");
    assert!(ended["pid"].is_null(), "{ended:#}");
    rig.shell("true").output();
    assert!(!rig.dir().join("ran").exists(), "the command ran after {ended:#}");
}

/// Queues a task behind another, so that its request is checked before `folder` hangs. Returns once its launch hangs.
fn launch_into_hang<'a>(rig: &'a Rig, folder: &HangingFolder, mut request: Value) -> Job<'a> {
    let gate = rig.gate();
    request["after"] = json!([rig.shell(&gate.wait()).id]);
    let job = rig.launch(request);
    folder.hang();
    gate.release();
    eventually("the launch hangs", || folder.has_blocked_caller());
    job
}

fn a_launch_goes_on_when_its_folder_recovers(rig: &Rig) {
    let Some(folder) = HangingFolder::mount(rig.dir().join("mount")) else { return };
    let job = launch_into_hang(rig, &folder, json!({"command": "echo ran", "cwd": folder.path()}));
    assert_eq!(job.log(), "");
    folder.recover();
    assert_eq!(job.output(), "ran\n");
}

/// Has `end` make a task final while its folder hangs, and then lets the folder recover.
fn end_in_hanging_folder(rig: &Rig, mut fields: Value, end: impl FnOnce(&Job<'_>) -> Value) {
    let Some(folder) = HangingFolder::mount(rig.dir().join("mount")) else { return };
    fields["cwd"] = json!(folder.path());
    let job = launch_into_hang(rig, &folder, leaving_a_trace(rig, fields));
    let hung = hung_process(&job).unwrap();
    let ended = end(&job);
    folder.recover();
    hung.wait_gone();
    assert_never_ran(rig, &ended);
}

fn a_task_stopped_in_a_hanging_folder_never_starts(rig: &Rig) {
    end_in_hanging_folder(rig, json!({"grace_secs": ENDLESS_GRACE}), |job| {
        assert_eq!(rig.shell("echo other").output(), "other\n");
        let ended = job.stop();
        // The capture would be incomplete if the stop had only given up on the launch.
        assert_has(&ended, json!({"status": "cancelled", "cause": "stop", "capture_complete": true}));
        ended
    });
}

fn a_task_that_timed_out_in_a_hanging_folder_never_starts(rig: &Rig) {
    end_in_hanging_folder(rig, json!({"timeout_secs": 2}), |job| {
        let ended = job.end();
        assert_has(&ended, json!({"status": "timed_out", "capture_complete": true}));
        ended
    });
}

fn a_task_that_ended_after_a_crash_never_starts_when_its_folder_recovers(rig: &Rig) {
    end_in_hanging_folder(rig, json!({}), |job| {
        rig.crash();
        rig.serve();
        let (ended, status) = if rig.launcher == "direct" { (job.end(), "lost") } else { (job.stop(), "cancelled") };
        assert_has(&ended, json!({"status": status}));
        ended
    });
}

fn a_task_stopped_while_its_path_hangs_never_starts(rig: &Rig) {
    let Some(folder) = HangingFolder::mount(rig.dir().join("mount")) else { return };
    let path = format!("{}:{}", folder.path().display(), std::env::var("PATH").unwrap());
    let job = launch_into_hang(rig, &folder, leaving_a_trace(rig, json!({"env": {"PATH": path}})));
    // With tmux it is the search for tmux that hangs, in the daemon. A further start then waits for its own search.
    let hung = hung_process(&job);
    assert_eq!(hung.is_none(), rig.launcher == "tmux");
    let queued = rig.launch(leaving_a_trace(rig, json!({"env": {"PATH": path}, "after": [job.id]})));
    let ended = job.stop();
    assert_has(&ended, json!({"status": "cancelled", "capture_complete": true}));
    assert_has(&queued.end(), json!({"status": "skipped"}));
    folder.recover();
    hung.iter().for_each(Process::wait_gone);
    assert_never_ran(rig, &ended);
}

fn fork_server(rig: &Rig) -> Process {
    Process::open(rig.shell("cut -d' ' -f4 /proc/$PPID/stat").output().trim().parse().unwrap())
}

/// Pauses the fork server, and returns it once the task's launch waits in it.
fn launch_into_paused_server<'a>(rig: &'a Rig, mut request: Value) -> (Job<'a>, Process) {
    let (server, gate) = (fork_server(rig), rig.gate());
    request["after"] = json!([rig.shell(&gate.wait()).id]);
    let job = rig.launch(request);
    server.signal(Signal::STOP);
    eventually("the fork server is paused", || server.stat(3).as_deref() == Some("T"));
    gate.release();
    let socket = rig.root().join(format!("keepers/{}.sock", job.id));
    eventually("the launch has begun", || socket.exists() || job.now()["status"] == "succeeded");
    (job, server)
}

fn a_task_stopped_while_the_fork_server_is_paused_never_starts(rig: &Rig) {
    // On a busy machine the server may be replaced before the stop arrives.
    let (ended, server) = eventually_some("a stop comes while the server is paused", || {
        let _ = fs::remove_file(rig.dir().join("ran"));
        let (job, server) = launch_into_paused_server(rig, leaving_a_trace(rig, json!({})));
        let ended = job.stop();
        (server.stat(3).as_deref() == Some("T")).then_some((ended, server))
    });
    assert_has(&ended, json!({"status": "cancelled", "capture_complete": true}));
    server.signal(Signal::CONT);
    assert_eq!(fork_server(rig).pid, server.pid, "it has worked through its requests");
    eventually("its keepers have ended", || !process::scan().unwrap().iter().any(|entry| entry.parent == server.pid));
    assert_never_ran(rig, &ended);
    eventually("no keeper's file is left", || fs::read_dir(rig.root().join("keepers")).unwrap().count() == 0);
}

fn a_fork_server_that_is_paused_or_killed_is_replaced(rig: &Rig) {
    for signal in [Signal::STOP, Signal::KILL] {
        fork_server(rig).signal(signal);
        assert_eq!(rig.shell("echo ran").output(), "ran\n");
        // A launch spec that is too large for the socket's buffer waits at another step.
        fork_server(rig).signal(signal);
        let env: serde_json::Map<_, _> = (0..5).map(|n| (format!("V{n}"), json!("x".repeat(100_000)))).collect();
        assert_eq!(rig.launch(json!({"command": "echo ran", "env": env})).output(), "ran\n");
    }
}

fn a_launch_that_waits_in_a_paused_fork_server_runs_once_after_a_crash(rig: &Rig) {
    let (job, server) = launch_into_paused_server(rig, json!({"command": "echo ran >>runs"}));
    rig.crash();
    server.wait_gone();
    rig.serve();
    job.output();
    assert_eq!(fs::read_to_string(rig.dir().join("runs")).unwrap(), "ran\n");
}
