//! Progress, cancelling, and the ends of the daemon and the host.

use serde_json::json;

use super::host::{Host, assert_says, await_end, pending};
use crate::support::{Home, eventually, eventually_some};

const PROGRESS: &str = "notifications/progress";

/// Begins a wait, and returns once it has been under way for long enough to report progress.
fn begin_wait(host: &mut Host, task: &str) -> u64 {
    host.meta["progressToken"] = "wait".into();
    let id = host.begin("bg_wait", json!({"task": task, "timeout_secs": 600}));
    host.meta.as_object_mut().unwrap().remove("progressToken");
    eventually("progress is reported", || {
        host.notifications(PROGRESS).iter().any(|sent| sent["progressToken"] == "wait")
    });
    id
}

#[test]
fn a_wait_reports_progress_and_holds_up_no_other_call_in_either_revision() {
    let home = Home::new();
    for mut host in [Host::new(&home), Host::stateless(&mut home.command(&["mcp"]))] {
        let gate = home.gate();
        let task = host.run(&gate.wait());
        let wait = begin_wait(&mut host, &task);
        assert_eq!(host.call("bg_status", json!({"task": task}))["status"], "running");
        gate.release();
        assert_eq!(host.finish(wait)["status"], "succeeded");
    }
}

#[test]
fn a_cancelled_wait_frees_its_connection_and_leaves_the_task_and_its_notice() {
    let home = Home::new();
    let (mut host, gate) = (Host::new(&home), home.gate());
    let idle = host.server.process.sockets();
    let task = host.run(&gate.wait());
    let wait = begin_wait(&mut host, &task);
    eventually("the wait is connected", || host.server.process.sockets() > idle);
    host.cancel(wait);
    eventually("the connection is closed", || host.server.process.sockets() == idle);
    assert_eq!(home.status(&task)["status"], "running");
    gate.release();
    await_end(&home, &task);
    assert_eq!(pending(&home, "default"), [task]);
    assert!(host.messages().iter().all(|message| message["id"] != wait));
}

#[test]
fn a_start_that_is_cancelled_while_attached_stops_its_task() {
    let home = Home::new();
    let (mut host, pids) = (Host::new(&home), home.pids());
    let command = format!("{}; exec sleep 600", pids.publish("$$"));
    let start = host.begin("bg_run", json!({"command": command, "name": "slow", "wait_secs": 600}));
    pids.wait_for(1);
    host.cancel(start);
    await_end(&home, "slow");
    pids.assert_gone();
    assert_eq!(home.run(&["list", "--json"]).json()["total"], 1);
    assert_eq!(home.status("slow")["status"], "cancelled");
}

#[test]
fn a_wait_outlasts_a_crash_of_the_daemon() {
    let home = Home::new();
    let (mut host, gate) = (Host::new(&home), home.gate());
    let task = host.run(&format!("{}; echo done", gate.wait()));
    let wait = begin_wait(&mut host, &task);
    home.crash();
    gate.release();
    assert_eq!(host.finish(wait)["output"], "done\n");
}

#[test]
fn a_shutdown_is_not_undone_and_the_server_works_again_once_someone_starts_the_daemon() {
    let home = Home::new();
    let (mut host, gate) = (Host::new(&home), home.gate());
    let task = host.run(&gate.wait());
    let wait = begin_wait(&mut host, &task);
    home.run(&["shutdown"]).ok();
    assert_eq!(host.response(wait)["result"]["isError"], true);
    assert_says(&host.refusal("bg_run", json!({"command": "true"})), "`taskward list` in a shell starts it");
    assert_eq!(home.daemon_pid(), None);
    home.run(&["list"]).ok();
    assert_eq!(host.call("bg_status", json!({"task": task}))["status"], "running");
}

#[test]
fn the_server_ends_with_its_input_even_in_a_wait_and_the_task_goes_on() {
    let home = Home::new();
    Host::silent(&mut home.command(&["mcp"])).hang_up().ok();
    let (mut host, gate) = (Host::new(&home), home.gate());
    let task = host.run(&gate.wait());
    begin_wait(&mut host, &task);
    host.hang_up().ok();
    assert_eq!(home.status(&task)["status"], "running");
}

#[test]
fn a_line_that_is_no_request_does_not_end_the_server() {
    let home = Home::new();
    let mut host = Host::new(&home);
    host.write("{not json");
    host.write(r#"{"jsonrpc": "2.0", "id": "odd", "method": "tools/call", "params": {"name": 7}}"#);
    let answer = eventually_some("it is refused", || host.messages().into_iter().find(|said| said["id"] == "odd"));
    assert!(answer["error"].is_object(), "{answer}");
    assert_eq!(host.call("bg_status", json!({}))["tasks"], json!([]));
}

#[test]
fn a_daemon_that_cannot_start_is_a_tool_error_with_the_cause() {
    let home = Home::with_config("autostart = false");
    assert_says(&Host::new(&home).refusal("bg_status", json!({})), "taskward serve");
}

#[test]
fn a_wait_goes_on_with_the_next_daemon_after_sigterm_and_starts_none() {
    let home = Home::new();
    let daemon = home.serve();
    let (mut host, gate) = (Host::new(&home), home.gate());
    let task = host.run(&gate.wait());
    let wait = begin_wait(&mut host, &task);
    daemon.signal(rustix::process::Signal::TERM);
    daemon.wait_gone();
    home.serve();
    gate.release();
    assert_eq!(host.finish(wait)["status"], "succeeded");
    assert!(!home.root().join("daemon.log").exists(), "the server started a daemon");
}
