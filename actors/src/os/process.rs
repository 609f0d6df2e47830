//! Finding processes, and signalling one only with proof of which it is.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::sync::LazyLock;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use rustix::process::{Pid, PidfdFlags, pidfd_open, pidfd_send_signal};

use crate::model::{ProcessId, Signal};

/// The id of this boot.
pub fn boot_id() -> &'static str {
    static ID: LazyLock<String> =
        LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default());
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

/// The process with this pid, if there is one. An error means that it could not be looked up.
pub fn look_up(pid: i32) -> io::Result<Option<Entry>> {
    let mut line = [0; 1024];
    match File::open(format!("/proc/{pid}/stat")).and_then(|mut file| file.read(&mut line)) {
        Ok(length) => Ok(parse_stat(pid, &String::from_utf8_lossy(&line[..length]))),
        Err(error) if is_gone_or_hidden(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

fn is_gone_or_hidden(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ESRCH | libc::EACCES | libc::EPERM))
}

fn parse_stat(pid: i32, line: &str) -> Option<Entry> {
    // A program's name may hold spaces and brackets, so only the last bracket ends it.
    let (program, rest) = line.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<&str> = rest.splitn(21, ' ').collect();
    let number = |index: usize| fields.get(index)?.parse::<i32>().ok();
    Some(Entry {
        id: ProcessId { pid, start_ticks: fields.get(19)?.parse().ok()? },
        parent: number(1)?,
        group: number(2)?,
        session: number(3)?,
        program: program.to_owned(),
        // A process whose first thread has exited shows as a zombie while its other threads run.
        alive: !matches!(fields[0], "Z" | "X") || number(17)? > 1,
    })
}

/// Reads the whole process table, showing each entry to `on_sight` while it is fresh.
pub fn scan(mut on_sight: impl FnMut(&Entry)) -> io::Result<Vec<Entry>> {
    let mut table = Vec::new();
    for file in fs::read_dir("/proc")? {
        let Some(pid) = file?.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        if let Some(entry) = look_up(pid)? {
            on_sight(&entry);
            table.push(entry);
        }
    }
    Ok(table)
}

/// The entries that `is_root` picks, and all their descendants.
pub fn with_descendants(table: Vec<Entry>, is_root: impl Fn(&Entry) -> bool) -> Vec<Entry> {
    let mut children: HashMap<i32, Vec<&Entry>> = HashMap::new();
    table.iter().for_each(|entry| children.entry(entry.parent).or_default().push(entry));
    let mut pending: Vec<&Entry> = table.iter().filter(|entry| is_root(entry)).collect();
    let mut found = HashSet::new();
    while let Some(parent) = pending.pop() {
        if found.insert(parent.id) {
            // The table is no snapshot: a "child" older than its parent had an earlier holder of that pid.
            let younger = |child: &&&Entry| child.id.start_ticks >= parent.id.start_ticks;
            pending.extend(children.get(&parent.id.pid).into_iter().flatten().filter(younger));
        }
    }
    table.into_iter().filter(|entry| found.contains(&entry.id)).collect()
}

/// Whether the process was started with exactly this `NAME=value` in its environment.
pub fn has_in_environment(pid: i32, variable: &str) -> bool {
    fs::read(format!("/proc/{pid}/environ"))
        .is_ok_and(|all| all.split(|&byte| byte == 0).any(|entry| entry == variable.as_bytes()))
}

/// The process's command line. Empty if it is gone.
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
        // SAFETY: a `Signal` is from 1 to 64, and goes to another process, so this one's libc cannot be upset by it.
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
        let line = "7 (a) Z 1 1 (b) S 3 4 5 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 99 0 0";
        let entry = parse_stat(7, line).unwrap();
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
