//! Finding processes, and signalling one only with proof of which it is.

use std::os::fd::OwnedFd;
use std::sync::LazyLock;
use std::time::Duration;
use std::{fs, io};

use nix::errno::Errno;
use nix::libc;
use procfs::process::{Process, Stat};
use procfs::{Current, FromRead, LoadAverage, ProcError, ProcResult};
use rustix::process::{Pid, PidfdFlags, pidfd_open, pidfd_send_signal};

use crate::model::{ProcessId, Signal};

/// The id of this boot.
pub fn boot_id() -> &'static str {
    static ID: LazyLock<String> = LazyLock::new(|| procfs::sys::kernel::random::boot_id().unwrap_or_default());
    ID.trim()
}

/// The time since this boot. Unlike `Instant`, it counts the time that the machine was asleep.
pub fn uptime() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`, which is all that the call writes.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &raw mut time) };
    nix::sys::time::TimeSpec::from(time).into()
}

/// A line of the process table.
#[derive(Debug, Clone)]
pub struct Entry {
    pub id: ProcessId,
    pub parent: i32,
    pub group: i32,
    pub session: i32,
    pub program: String,
    /// False for a zombie, which runs no code and needs no stopping.
    pub alive: bool,
}

impl From<Stat> for Entry {
    fn from(stat: Stat) -> Self {
        Self {
            id: ProcessId { pid: stat.pid, start_ticks: stat.starttime },
            parent: stat.ppid,
            group: stat.pgrp,
            session: stat.session,
            program: stat.comm,
            // A process whose first thread has exited shows as a zombie while its other threads run.
            alive: !matches!(stat.state, 'Z' | 'X') || stat.num_threads > 1,
        }
    }
}

/// The process with this pid, if there is one. An error means that it could not be looked up.
pub fn look_up(pid: i32) -> io::Result<Option<Entry>> {
    Ok(unless_gone(Stat::from_file(format!("/proc/{pid}/stat")))?.map(Entry::from))
}

/// The present state of exactly this process, if it can be found.
pub fn find(id: ProcessId) -> Option<Entry> {
    look_up(id.pid).ok()?.filter(|entry| entry.id == id)
}

/// `None` for a process that has gone, or that this user may not see.
fn unless_gone<T>(read: ProcResult<T>) -> io::Result<Option<T>> {
    match read {
        Ok(value) => Ok(Some(value)),
        Err(ProcError::Io(error, _)) if error.raw_os_error() != Some(libc::ESRCH) => Err(error),
        Err(_) => Ok(None),
    }
}

/// Reads the whole process table.
pub fn scan() -> io::Result<Vec<Entry>> {
    let mut table = Vec::new();
    for file in fs::read_dir("/proc")? {
        let Some(pid) = file?.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        table.extend(look_up(pid)?);
    }
    Ok(table)
}

/// How many threads the machine has, which bounds the cost of a [`scan`].
pub fn thread_count() -> u32 {
    LoadAverage::current().map_or(0, |load| load.max)
}

/// The value that a variable had in the environment that the process was started with.
pub fn environment_variable(pid: i32, name: &str) -> io::Result<Option<String>> {
    let environment = unless_gone(Process::new(pid).and_then(|process| process.environ()))?;
    Ok(environment.and_then(|mut all| all.remove(std::ffi::OsStr::new(name))?.into_string().ok()))
}

/// The process's command line. Empty if it is gone. Unlike `procfs`, this accepts arguments that are not UTF-8.
pub fn arguments(pid: i32) -> Vec<String> {
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&line).split_terminator('\0').map(str::to_owned).collect()
}

/// A descriptor for the process that holds `pid` now. It becomes readable when that process exits.
pub fn open_pid(pid: i32) -> io::Result<OwnedFd> {
    Ok(pidfd_open(Pid::from_raw(pid.max(0)).ok_or(Errno::ESRCH)?, PidfdFlags::empty())?)
}

/// A descriptor for exactly this process, or `None` if it is gone.
pub fn open(id: ProcessId) -> io::Result<Option<OwnedFd>> {
    match open_pid(id.pid) {
        // Checked after the open, so that the descriptor cannot be a later holder's.
        Ok(handle) => Ok(look_up(id.pid)?.is_some_and(|entry| entry.id == id).then_some(handle)),
        Err(error) if matches!(error.raw_os_error(), Some(libc::ESRCH | libc::EINVAL | libc::ENOENT)) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Sends signals to exactly this process. One that is gone, or not ours to signal, is passed over.
pub fn signal(id: ProcessId, signals: &[Signal]) {
    let Ok(Some(handle)) = open(id) else { return };
    for signal in signals {
        // SAFETY: a `Signal` is from 1 to 64, and goes to another process, so it cannot disturb this one's libc.
        let signal = unsafe { rustix::process::Signal::from_raw_unchecked(signal.number()) };
        let _ = pidfd_send_signal(&handle, signal);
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
    fn a_program_name_cannot_forge_the_fields_after_it() {
        let line = format!("7 (a) Z 1 1 (b) S 3 4 5 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 99{}", " 0".repeat(30));
        let entry = Entry::from(Stat::from_read(line.as_bytes()).unwrap());
        assert_eq!((entry.parent, entry.group, entry.session, entry.id.start_ticks), (3, 4, 5, 99));
        assert_eq!((entry.program.as_str(), entry.alive), ("a) Z 1 1 (b", true));
    }

    #[test]
    fn a_pid_with_another_start_time_is_not_opened() {
        let own = look_up(std::process::id().cast_signed()).unwrap().unwrap().id;
        assert!(open(own).unwrap().is_some());
        assert!(open(ProcessId { start_ticks: own.start_ticks + 1, ..own }).unwrap().is_none());
    }
}
