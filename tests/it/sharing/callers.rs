//! A task has its own caller's priority and soft limits.

use std::os::unix::process::CommandExt;

use super::*;
use crate::support::{BINARY, Ran, Run};

const SETTINGS: &str = "echo $(nice) $(ulimit -Sn) $(ulimit -Ss)";

/// Runs a task from a shell that has first run `set_up`, as a user who cannot raise a priority or a hard limit.
fn run_after(home: &Home, set_up: &str, flags: &str) -> Ran {
    let mut shell = home.program("bash");
    if rustix::process::geteuid().is_root() {
        let nobody = nix::unistd::User::from_name("nobody").unwrap().unwrap();
        std::os::unix::fs::chown(home.dir(), Some(nobody.uid.as_raw()), None).unwrap();
        shell.uid(nobody.uid.as_raw()).gid(nobody.gid.as_raw());
    }
    // That user may be unable to reach the program where it is.
    let program = home.dir().join("taskward");
    if !program.exists() {
        home.program("cp").arg(BINARY).arg(&program).run().ok();
    }
    shell.args(["-c", &format!("{set_up} ./taskward run --wait {flags} -- '{SETTINGS}'")]).run().exits(0)
}

#[test]
fn each_task_has_its_own_callers_settings() {
    let home = Home::new();
    let usual = home.program("bash").args(["-c", SETTINGS]).run().ok();
    assert_eq!(run_after(&home, "", "").stdout, usual);
    for flags in ["", "--launcher direct"] {
        assert_eq!(run_after(&home, "ulimit -Sn 99 -Ss 2048; nice -n 40", flags).stdout, "19 99 2048\n");
        let later = run_after(&home, "", flags);
        assert_eq!((later.stdout, later.stderr), (usual.clone(), String::new()));
    }
}

#[test]
fn what_the_daemon_cannot_give_back_is_named_in_a_hint() {
    let home = Home::new();
    run_after(&home, "ulimit -n 200; ulimit -Ss 2048; nice -n 40", "");
    let later = run_after(&home, "ulimit -Sn 300 -Ss 4096;", "");
    assert_eq!(later.stdout, "19 200 4096\n");
    assert_says(&later.stderr, "Its `nofile` limit is 200, and not your 300");
    if rustix::process::getpriority_process(None) != Ok(19) {
        assert_says(&later.stderr, "a nice value of 19");
    }
}
