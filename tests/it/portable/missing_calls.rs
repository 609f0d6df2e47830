//! A seccomp filter makes the kernel seem to lack calls, as an old one or a sandbox does.

use std::collections::BTreeMap;

use nix::libc;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, TargetArch};

use super::*;

/// The filter is for a thread and all that it starts, so it gets a thread of its own.
fn serve_without(home: &Home, calls: &[i64], error: i32) {
    let rules: BTreeMap<_, _> = calls.iter().map(|&call| (call, vec![])).collect();
    let refusal = SeccompAction::Errno(error.cast_unsigned());
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, TargetArch::x86_64).unwrap();
    let filter = BpfProgram::try_from(filter).unwrap();
    let start_daemon = || {
        seccompiler::apply_filter(&filter).unwrap();
        assert!(home.command(&["list"]).output().unwrap().status.success());
    };
    std::thread::scope(|scope| scope.spawn(start_daemon).join().unwrap());
}

#[track_caller]
fn assert_works_without(calls: &[i64], error: i32, containment: &str) {
    let home = Home::new();
    serve_without(&home, calls, error);
    for launcher in ["--launcher=keeper", "--launcher=direct"] {
        let plain = home.start_with(&[launcher], "seq 100000; ls /proc/self/fd");
        assert_eq!(home.wait(&plain), 0);
        assert!(home.log(&plain) == counted(100_000) + "0\n1\n2\n3\n");

        let pids = home.pids();
        let line = format!("seq 200000; (setsid sleep 600 & {}); sleep 600", pids.publish("$!"));
        let service = home.start_with(&[launcher, "--service", "--task-bytes=64KiB"], &line);
        pids.wait_for(1);
        home.run(&["stop", &service]).ok();
        pids.assert_gone();
        let kept = home.log(&service);
        assert!(counted(200_000).ends_with(&kept) && (32 << 10..=64 << 10).contains(&kept.len()), "{}", kept.len());
    }
    let containment = if is_portable() { "group" } else { containment };
    assert_eq!(home.status(&home.start("sleep 600"))["containment"], containment);
}

const NEWER_CALLS: [i64; 6] = [
    libc::SYS_splice,
    libc::SYS_fallocate,
    libc::SYS_close_range,
    libc::SYS_pidfd_open,
    libc::SYS_pidfd_send_signal,
    libc::SYS_clone3,
];

#[test]
fn tasks_and_services_run_and_stop_without_any_one_newer_call() {
    NEWER_CALLS.into_iter().for_each(|call| assert_works_without(&[call], libc::ENOSYS, "subreaper"));
}

#[test]
fn they_do_in_a_sandbox_that_forbids_those_calls_and_prctl() {
    // The C library starts no thread if `clone3` is forbidden and not just unknown.
    assert_works_without(&[&NEWER_CALLS[..5], &[libc::SYS_prctl]].concat(), libc::EPERM, "group");
}
