//! The portable way to start a command. The child reports a failure through a pipe, which its `exec` closes.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::Ordering;

use nix::errno::Errno;
use nix::libc;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Signal;

use super::plan::{Child, Failure, Plan, with_signals_blocked};

/// A child that has not reached its `exec` after this long may be hung.
const HUNG_AFTER: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

pub fn spawn(mut plan: Plan<'_>) -> Result<Child, Failure> {
    let (mut reports, writer) = io::pipe()?;
    // Out of the way of the child's standard streams.
    let report: OwnedFd = rustix::io::fcntl_dupfd_cloexec(writer, 3)?;
    let pid = with_signals_blocked(|| {
        // SAFETY: the child makes only async-signal-safe calls, and allocates nothing.
        let pid = Errno::result(unsafe { libc::fork() })?;
        if pid == 0 {
            let Err(failure) = plan.become_command(&[report.as_raw_fd()]);
            let _ = rustix::io::write(&report, &encode(failure).to_ne_bytes());
            // SAFETY: ends the process without running any of its code.
            unsafe { libc::_exit(127) }
        }
        Ok(pid)
    })?;
    drop(report);
    let child = Child::with_pid(pid)?;
    while !is_readable(&reports, HUNG_AFTER) {
        if plan.cancelled.load(Ordering::SeqCst) {
            // Paused, it can run nothing even if it has just reached its `exec`, and the pipe tells whether it has.
            child.signal(Signal::STOP);
            if !is_readable(&reports, Timespec::default()) {
                child.signal(Signal::KILL);
                // It may stay stuck in the kernel.
                let _ = std::thread::Builder::new().spawn(move || child.wait());
                return Err(Errno::ECANCELED.into());
            }
            child.signal(Signal::CONT);
        }
    }
    let mut code = [0; 4];
    if reports.read_exact(&mut code).is_err() {
        return Ok(child);
    }
    plan.discard_terminal_output();
    child.wait();
    Err(decode(i32::from_ne_bytes(code)))
}

fn is_readable(pipe: &PipeReader, within: Timespec) -> bool {
    rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(pipe, PollFlags::IN)], Some(&within))) == Ok(1)
}

/// The error's number, made negative if the folder was the trouble.
fn encode(failure: Failure) -> i32 {
    let number = |error: io::Error| error.raw_os_error().unwrap_or(libc::EINVAL);
    match failure {
        Failure::Enter(error) => -number(error),
        Failure::Run(error) => number(error),
    }
}

fn decode(code: i32) -> Failure {
    let error = io::Error::from_raw_os_error(code.abs());
    if code < 0 { Failure::Enter(error) } else { Failure::Run(error) }
}
