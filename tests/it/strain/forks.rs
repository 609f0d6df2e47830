use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::json;

use super::assert_runs_tasks;
use crate::support::{BINARY, Home, Process, Run, require};

/// The limit on processes does not hold for root.
const NOBODY: u32 = 65_534;

fn unprivileged(mut command: Command) -> Command {
    if nix::unistd::getuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

/// Sets the limit for the daemon, its fork server and its keepers.
fn limit_processes(home: &Home, root: i32, most: &str) {
    let is_ours = |process: &Process| {
        let is_taskward =
            fs::read_to_string(format!("/proc/{}/comm", process.pid)).is_ok_and(|name| name.starts_with("taskward"));
        is_taskward && process.stat(4) == Some(root.to_string())
    };
    unprivileged(home.program("prlimit")).args(["--pid", &root.to_string(), &format!("--nproc={most}:")]).run();
    let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.map(Process::open).filter(is_ours).for_each(|child| limit_processes(home, child.pid, most));
}

#[test]
fn while_forks_fail_new_tasks_fail_with_the_reason_and_running_ones_are_served() {
    if !require("prlimit", "util-linux") {
        return;
    }
    let home = Home::new();
    let (program, gate) = (home.dir().join("taskward"), home.gate());
    home.program("cp").arg(BINARY).arg(&program).run().ok();
    if nix::unistd::getuid().is_root() {
        home.program("chown").args(["-R", &NOBODY.to_string(), "."]).run().ok();
    }
    let (daemon, api) = (home.serve_as(unprivileged(home.program(program)).arg("serve")), home.http());
    let flood = api.start(json!({"command": format!("{}; exec head -c 3000000 /dev/zero", gate.wait())}));
    let sleeper = api.start(json!({"argv": ["sleep", "600"]}));

    limit_processes(&home, daemon.pid, "0");
    for launcher in ["keeper", "keeper", "keeper", "direct"] {
        let ended = api.result(&api.start(json!({"command": "true", "launcher": launcher})));
        assert!(ended["status"] == "failed" && ended["exit_code"].is_null(), "{ended}");
        assert!(ended["reason"].to_string().contains("Resource temporarily unavailable"), "{ended}");
    }
    gate.release();
    let flood = api.result(&flood);
    assert_eq!((&flood["status"], &flood["bytes"]), (&json!("succeeded"), &json!(3_000_000)), "{flood}");
    assert_eq!(api.post(&format!("/v1/tasks/{sleeper}/stop"), json!({})).json(200)["status"], "cancelled");

    let usual = rustix::process::getrlimit(rustix::process::Resource::Nproc).current;
    limit_processes(&home, daemon.pid, &usual.map_or("unlimited".into(), |most| most.to_string()));
    assert_runs_tasks(&api);
}
