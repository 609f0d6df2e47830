//! Finding processes, and signalling one only with proof of which it is.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::LazyLock;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

pub use super::entry::Entry;
use super::system;
pub use super::system::{arguments, look_up, table_size};
use super::waiting_thread::{WaitingThread, readable_after};
use crate::model::{ProcessId, Signal};

/// With no pidfd, the exit of a process that is not our child is seen at most this late.
const LONGEST_EXIT_CHECK_PAUSE: Duration = Duration::from_millis(250);

/// The id of this boot.
pub fn boot_id() -> &'static str {
    static ID: LazyLock<String> = LazyLock::new(|| system::boot_id().unwrap_or_default());
    ID.trim()
}

/// The time since this boot. Unlike `Instant`, it counts the time that the machine was asleep.
pub fn uptime() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`, which is all that the call writes.
    unsafe { libc::clock_gettime(system::UPTIME_CLOCK, &raw mut time) };
    nix::sys::time::TimeSpec::from(time).into()
}

/// The present state of exactly this process, if it can be found.
pub fn find(id: ProcessId) -> Option<Entry> {
    look_up(id.pid).ok()?.filter(|entry| entry.id == id)
}

/// Whether this process has been reaped. False also if it cannot be looked up now.
pub fn is_gone(id: ProcessId) -> bool {
    look_up(id.pid).is_ok_and(|entry| entry.is_none_or(|entry| entry.id != id))
}

/// Reads the whole process table.
pub fn scan() -> io::Result<Vec<Entry>> {
    system::pids()?.into_iter().filter_map(|pid| look_up(pid).transpose()).collect()
}

/// A descriptor for the process that holds `pid` now. It becomes readable when that process exits.
pub fn open_pid(pid: i32) -> io::Result<OwnedFd> {
    Ok(open(look_up(pid)?.ok_or(Errno::ESRCH)?.id)?.ok_or(Errno::ESRCH)?)
}

/// A descriptor that becomes readable when exactly this process exits, or `None` if it is gone.
pub fn open(id: ProcessId) -> io::Result<Option<OwnedFd>> {
    #[cfg(target_os = "linux")]
    if let Some(opened) = open_pidfd(id) {
        return opened;
    }
    if is_gone(id) { Ok(None) } else { readable_after(move |thread| wait_for_exit(id, thread)).map(Some) }
}

/// `None` if pidfds cannot be used.
#[cfg(target_os = "linux")]
fn open_pidfd(id: ProcessId) -> Option<io::Result<Option<OwnedFd>>> {
    use rustix::io::Errno;
    use rustix::process::{PidfdFlags, pidfd_open};

    let pid = Pid::from_raw(id.pid.max(0)).filter(|_| !super::backend::is_portable())?;
    Some(match pidfd_open(pid, PidfdFlags::empty()) {
        // Checked after the open, so that the descriptor cannot be a later holder's.
        Ok(handle) => look_up(id.pid).map(|entry| entry.is_some_and(|entry| entry.id == id).then_some(handle)),
        Err(Errno::SRCH | Errno::INVAL | Errno::NOENT) => Ok(None),
        Err(error) if super::backend::is_missing_call(error) => return None,
        Err(error) => Err(error.into()),
    })
}

fn wait_for_exit(id: ProcessId, thread: &WaitingThread) {
    // For a child of ours this sleeps until its exit, and leaves it unreaped. For any other it fails at once.
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let _ = Pid::from_raw(id.pid).map(|pid| waitid(WaitId::Pid(pid), options));
    let has_exited = || look_up(id.pid).is_ok_and(|entry| !entry.is_some_and(|entry| entry.id == id && entry.alive));
    let mut pause = Duration::from_millis(1);
    while !has_exited() && thread.sleep(pause) {
        pause = LONGEST_EXIT_CHECK_PAUSE.min(pause * 2);
    }
}

/// Sends signals to exactly this process. One that is gone, or not ours to signal, is passed over.
pub fn signal(id: ProcessId, signals: &[Signal]) {
    #[cfg(target_os = "linux")]
    if let Some(opened) = open_pidfd(id) {
        let Ok(Some(handle)) = opened else { return };
        let send = |signal: &Signal| {
            // SAFETY: a `Signal` is from 1 to 64, and goes to another process, so it cannot disturb this one's libc.
            let signal = unsafe { rustix::process::Signal::from_raw_unchecked(signal.number()) };
            rustix::process::pidfd_send_signal(&handle, signal)
        };
        if !signals.iter().try_for_each(send).is_err_and(super::backend::is_missing_call) {
            return;
        }
    }
    // The start time is checked just before each signal. For a stranger to get one, the process must be reaped and
    // the system must go round all its pids between those two calls.
    for signal in signals.iter().take_while(|_| id.pid > 1 && find(id).is_some()) {
        // SAFETY: `kill` takes two integers and touches no memory.
        unsafe { libc::kill(id.pid, signal.number()) };
    }
}

/// Sends signals to a process group. The caller must have an unreaped child in it, which keeps its id from reuse.
pub fn signal_group(group: i32, signals: &[Signal]) {
    // 0 and 1 would mean this process's own group, and every process.
    if group > 1 {
        for signal in signals {
            // SAFETY: `killpg` takes two integers and touches no memory.
            unsafe { libc::killpg(group, signal.number()) };
        }
    }
}

/// Whether any process, a zombie too, is in this group. Sends nothing.
pub fn group_exists(group: i32) -> bool {
    group > 1 && nix::sys::signal::killpg(nix::unistd::Pid::from_raw(group), None) != Err(Errno::ESRCH)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pid_with_another_start_time_is_not_opened() {
        let own = look_up(std::process::id().cast_signed()).unwrap().unwrap().id;
        assert!(open(own).unwrap().is_some());
        assert!(open(ProcessId { start_ticks: own.start_ticks + 1, ..own }).unwrap().is_none());
    }
}
