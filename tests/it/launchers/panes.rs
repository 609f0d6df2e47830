//! The tmux launcher's panes, beside those of the user.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::support::{Process, eventually, which};

with_launchers!([tmux]:
    a_task_shows_its_log_in_a_tagged_window_named_by_its_id,
    a_finished_tasks_pane_stays_readable_until_the_task_is_removed,
    a_pane_gets_the_last_lines_even_if_tmux_is_behind_when_the_task_ends,
    a_finished_tasks_pane_goes_when_its_session_is_closed,
    a_timeout_or_an_overflow_closes_the_pane_like_any_stop,
    a_pane_that_took_the_id_after_tmux_restarted_is_not_touched,
    keys_typed_in_the_pane_do_not_lose_the_task,
    closing_the_pane_does_not_lose_the_task,
    a_frozen_tmux_does_not_hold_up_the_task,
    the_pane_stays_readable_when_the_daemon_crashes,
    tasks_that_start_together_share_one_new_server,
    the_server_is_the_one_that_the_caller_is_in,
    a_tmux_too_old_for_tags_runs_the_task_with_a_hint_and_closes_no_pane,
    with_no_tmux_the_start_is_refused,
);

/// The ids of all panes. There are none when the server has gone with its last one.
pub fn all(rig: &Rig) -> Vec<String> {
    rig.tmux(&["list-panes", "-a", "-F", "#{pane_id}"]).run().stdout.lines().map(str::to_owned).collect()
}

/// Opens a pane of the user's own beside `pane`, and returns its process.
pub fn split(rig: &Rig, pane: &str) -> Process {
    users_pane(rig, &["split-window", "-t", pane])
}

fn users_pane(rig: &Rig, command: &[&str]) -> Process {
    Process::open(rig.tmux_says(&[command, &["-P", "-F", "#{pane_pid}", "sleep", "600"]].concat()).parse().unwrap())
}

fn show(rig: &Rig, pane: &str, format: &str) -> String {
    rig.tmux_says(&["display-message", "-p", "-t", pane, format])
}

#[track_caller]
fn wait_for_screen(rig: &Rig, pane: &str, text: &str) {
    let screen = || rig.tmux_says(&["capture-pane", "-p", "-S", "-", "-t", pane]);
    eventually(&format!("the pane shows {text:?}"), || screen().contains(text));
}

#[track_caller]
fn wait_until_closed(rig: &Rig, pane: &String) {
    eventually("the pane is closed", || !all(rig).contains(pane));
}

fn a_task_shows_its_log_in_a_tagged_window_named_by_its_id(rig: &Rig) {
    let gate = rig.gate();
    let job = rig.shell(&format!("echo one; {}; echo two >&2; sleep 600", gate.wait()));
    let pane = job.pane();
    assert_eq!(show(rig, &pane, "#{session_name} #{window_name}"), format!("taskward {}", job.id));
    wait_for_screen(rig, &pane, "one");
    gate.release();
    wait_for_screen(rig, &pane, "one\ntwo");
    assert_eq!(job.log(), "one\ntwo\n");
}

fn a_finished_tasks_pane_stays_readable_until_the_task_is_removed(rig: &Rig) {
    let job = rig.shell("seq 3; echo last words; exit 3");
    assert_has(&job.end(), json!({"status": "failed", "exit_code": 3}));
    let pane = job.pane();
    eventually("the pane is dead", || show(rig, &pane, "#{pane_dead}") == "1");
    wait_for_screen(rig, &pane, "1\n2\n3\nlast words");

    let users = split(rig, &pane);
    rig.http().delete(&job.route("")).json(200);
    wait_until_closed(rig, &pane);
    assert!(users.is_alive());
}

/// Runs `line` to its end while the tmux server is paused. Returns the task and its pane.
fn run_behind_frozen_tmux(rig: &Rig, line: &str) -> (Value, String) {
    let gate = rig.gate();
    let job = rig.shell(&format!("echo ready; {}; {line}", gate.wait()));
    job.wait_for_log("ready");
    let pane = job.pane();
    let server = Process::open(show(rig, &pane, "#{pid}").parse().unwrap());
    server.signal(rustix::process::Signal::STOP);
    gate.release();
    let waited = rig.http().post(&job.route("/wait"), json!({"timeout_secs": 50}));
    // A whole task later, a keeper that does not wait for tmux has had its chance to exit.
    let later = rig.request(json!({"command": "true", "launcher": "keeper", "wait_secs": 50}));
    server.signal(rustix::process::Signal::CONT);
    later.json(201);
    (waited.json(200), pane)
}

fn a_pane_gets_the_last_lines_even_if_tmux_is_behind_when_the_task_ends(rig: &Rig) {
    // More than tmux reads at once, and less than a terminal holds.
    let (_, pane) = run_behind_frozen_tmux(rig, "seq 2000");
    wait_for_screen(rig, &pane, "1999\n2000");
}

fn a_finished_tasks_pane_goes_when_its_session_is_closed(rig: &Rig) {
    let [own, others] = ["default", "other"].map(|session| {
        let job = rig.launch(json!({"command": "true", "session": session}));
        job.end();
        job.pane()
    });
    rig.http().delete("/v1/sessions/default").json(200);
    wait_until_closed(rig, &own);
    assert_eq!(all(rig), [others]);
}

fn a_timeout_or_an_overflow_closes_the_pane_like_any_stop(rig: &Rig) {
    let gate = rig.gate();
    let late = rig.shell("sleep 600");
    let loud = rig.launch(json!({"command": format!("{}; yes", gate.wait()), "task_bytes": 100}));
    let panes = [late.pane(), loud.pane()];
    let users = panes.each_ref().map(|pane| split(rig, pane));
    rig.http().patch(&late.route(""), json!({"timeout_secs": 1})).json(200);
    gate.release();
    assert_eq!([&late.end()["status"], &loud.end()["status"]], ["timed_out", "output_limit"]);
    panes.iter().for_each(|pane| wait_until_closed(rig, pane));
    assert!(users.iter().all(Process::is_alive));
}

fn a_pane_that_took_the_id_after_tmux_restarted_is_not_touched(rig: &Rig) {
    let pids = rig.pids();
    let finished = rig.shell("true");
    finished.end();
    let running = rig.launch(json!({"command": format!("{DEAF}; {}; sleep 600", pids.publish("$$")), "grace_secs": 0}));
    let old_ids = [finished.pane(), running.pane()];
    pids.wait_for(1);
    let server = Process::open(show(rig, &old_ids[0], "#{pid}").parse().unwrap());
    rig.tmux_says(&["kill-server"]);
    server.wait_gone();

    let users = [
        users_pane(rig, &["new-session", "-d", "-s", "taskward", "-n", &finished.id]),
        users_pane(rig, &["new-window", "-n", &running.id]),
    ];
    assert_eq!(all(rig), old_ids);
    assert_has(&running.stop(), json!({"status": "cancelled"}));
    pids.assert_gone();
    rig.http().delete(&finished.route("")).json(200);
    // The daemon's end is the only moment by which it must have closed all that it ever will.
    rig.run(&["shutdown"]).ok();
    assert_eq!(all(rig), old_ids);
    assert!(users.iter().all(Process::is_alive));
}

fn keys_typed_in_the_pane_do_not_lose_the_task(rig: &Rig) {
    let gate = rig.gate();
    let job = rig.shell(&format!("echo ready; {}; seq 100000; exit 3", gate.wait()));
    let pane = job.pane();
    wait_for_screen(rig, &pane, "ready");
    rig.tmux_says(&["send-keys", "-t", &pane, "C-z", "C-\\", "C-d", "C-s"]);
    gate.release();
    assert_has(&job.end(), json!({"status": "failed", "exit_code": 3, "bytes": 588_901}));
    rig.tmux_says(&["send-keys", "-t", &pane, "C-q"]);
    wait_for_screen(rig, &pane, "99999\n100000");
}

fn closing_the_pane_does_not_lose_the_task(rig: &Rig) {
    let gate = rig.gate();
    let job = rig.shell(&format!("echo ready; {}; seq 100000; exit 3", gate.wait()));
    job.wait_for_log("ready");
    rig.tmux_says(&["kill-pane", "-t", &job.pane()]);
    gate.release();
    assert_has(&job.end(), json!({"status": "failed", "exit_code": 3, "bytes": 588_901}));
}

fn a_frozen_tmux_does_not_hold_up_the_task(rig: &Rig) {
    let (task, _) = run_behind_frozen_tmux(rig, "seq 100000");
    assert_has(&task, json!({"status": "succeeded", "bytes": 588_901}));
}

fn the_pane_stays_readable_when_the_daemon_crashes(rig: &Rig) {
    let gate = rig.gate();
    let job = rig.shell(&format!("echo before; {}; echo after; exit 5", gate.wait()));
    let pane = job.pane();
    job.wait_for_log("before");
    rig.crash();
    gate.release();
    wait_for_screen(rig, &pane, "before\nafter");
    rig.serve_carelessly();
    assert_has(&job.end(), json!({"status": "failed", "exit_code": 5, "output": "before\nafter\n"}));
    wait_for_screen(rig, &pane, "before\nafter");
}

fn tasks_that_start_together_share_one_new_server(rig: &Rig) {
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| assert_eq!(rig.shell("echo fine").output(), "fine\n"));
        }
    });
    assert_eq!(rig.tmux_says(&["list-panes", "-a", "-F", "#{session_name}"]), ["taskward"; 6].join("\n"));
}

fn the_server_is_the_one_that_the_caller_is_in(rig: &Rig) {
    let callers = Rig { home: Home::new(), launcher: "tmux" };
    let users = users_pane(&callers, &["new-session", "-d", "-s", "taskward-of-mine"]);
    let inside = callers.tmux_says(&["display-message", "-p", "#{socket_path},#{pid},0"]);
    let job = rig.launch(json!({"command": "echo ready; sleep 600", "env": {"TMUX": inside, "TMUX_PANE": "%0"}}));
    let pane = callers.job(&job.now()).pane();
    assert_eq!(show(&callers, &pane, "#{session_name}"), "taskward");
    assert!(!rig.tmux_socket().exists());
    job.stop();
    wait_until_closed(&callers, &pane);
    assert!(users.is_alive());
}

/// Refuses `set-option -p`, as tmux did before 3.0, and notes each call that could close something.
const OLD_TMUX: &str = r#"#!/bin/sh
for word; do
    case "$command $word" in
        set*" -p"*) echo "tmux: unknown option -- p" >&2; exit 1 ;;
        *" kill"*) echo "$*" >>"$0.kills" ;;
    esac
    case "$word" in set|set-option|\;) command=$word ;; esac
done
exec REAL "$@"
"#;

fn a_tmux_too_old_for_tags_runs_the_task_with_a_hint_and_closes_no_pane(rig: &Rig) {
    let (wrapper, pids) = (rig.dir().join("tmux"), rig.pids());
    // A child writes it: a file that this process had open could be busy in another test's fork.
    let script = OLD_TMUX.replace("REAL", which("tmux").unwrap().to_str().unwrap());
    rig.program("tee").arg(&wrapper).feed(script).ok();
    fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o700)).unwrap();

    let path = format!("{}:{}", rig.dir().display(), std::env::var("PATH").unwrap());
    let line = format!("{DEAF}; echo ready; {}; sleep 600", pids.publish("$$"));
    let started = rig.request(json!({"command": line, "env": {"PATH": path}, "grace_secs": 0})).json(201);
    assert!(started["hints"].to_string().contains("tmux"), "{started:#}");
    let (job, pane) = (rig.job(&started), all(rig).remove(0));
    wait_for_screen(rig, &pane, "ready");
    pids.wait_for(1);

    let users = split(rig, &pane);
    assert_has(&job.stop(), json!({"status": "cancelled"}));
    pids.assert_gone();
    rig.http().delete(&job.route("")).json(200);
    rig.run(&["shutdown"]).ok();
    assert_eq!(fs::read_to_string(rig.dir().join("tmux.kills")).ok(), None);
    assert!(users.is_alive());
}

fn with_no_tmux_the_start_is_refused(rig: &Rig) {
    let refusal = rig.request(json!({"argv": ["/bin/true"], "env": {"PATH": rig.dir()}})).error(400, "invalid_request");
    assert!(refusal.contains("tmux") && refusal.to_lowercase().contains("install"), "{refusal}");
    assert_eq!(rig.http().get("/v1/tasks").json(200)["total"], 0);
    assert_eq!(fs::read_dir(rig.root().join("logs")).unwrap().count(), 0);
}
