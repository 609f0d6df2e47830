//! Linux's answers, most of them from `/proc`.

use std::ffi::OsStr;
use std::net::SocketAddrV4;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::{fs, io};

use nix::libc;
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use procfs::process::{Process, Stat};
use procfs::{Current, FromRead, LoadAverage, ProcError, ProcResult};

use crate::model::ProcessId;
use crate::os::entry::{Entry, ProcessUse};

/// Counts from the boot, and goes on while the machine is asleep.
pub const UPTIME_CLOCK: libc::clockid_t = libc::CLOCK_BOOTTIME;
/// The bytes in the unit of `ru_maxrss`.
pub const PEAK_MEMORY_UNIT: u64 = 1024;

/// The magic numbers of NFS, SMB, CIFS, SMB2, 9P, AFS (twice), Ceph, Coda, Lustre and GPFS. FUSE can be either kind.
#[rustfmt::skip]
const NETWORK_FILE_SYSTEMS: [u32; 11] = [
    0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x0102_1997, 0x5346_414f, 0x6b41_4653, 0x00c3_6400, 0x7375_7245,
    0x0bd0_0bd0, 0x4750_4653,
];

pub fn boot_id() -> Option<String> {
    procfs::sys::kernel::random::boot_id().ok()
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

/// `None` for a process that has gone, or that this user may not see.
fn unless_gone<T>(read: ProcResult<T>) -> io::Result<Option<T>> {
    match read {
        Ok(value) => Ok(Some(value)),
        Err(ProcError::Io(error, _)) if error.raw_os_error() != Some(libc::ESRCH) => Err(error),
        Err(_) => Ok(None),
    }
}

pub fn pids() -> io::Result<Vec<i32>> {
    let mut pids = Vec::new();
    for file in fs::read_dir("/proc")? {
        pids.extend(file?.file_name().to_str().and_then(|name| name.parse::<i32>().ok()));
    }
    Ok(pids)
}

/// An upper bound on the size of the process table, which is cheap to read.
pub fn table_size() -> u32 {
    LoadAverage::current().map_or(0, |load| load.max)
}

pub fn own_thread_count() -> io::Result<usize> {
    Ok(fs::read_dir("/proc/self/task")?.count())
}

/// Those of the processes that were started with this variable, and its value in each.
pub fn environment_values(pids: &[i32], name: &str) -> io::Result<Vec<(i32, String)>> {
    let mut values = Vec::new();
    for &pid in pids {
        let environment = unless_gone(Process::new(pid).and_then(|process| process.environ()))?;
        values.extend(environment.and_then(|mut all| Some((pid, all.remove(OsStr::new(name))?.into_string().ok()?))));
    }
    Ok(values)
}

/// The process's command line. Empty if it is gone. Unlike `procfs`, this accepts arguments that are not UTF-8.
pub fn arguments(pid: i32) -> Vec<String> {
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&line).split_terminator('\0').map(str::to_owned).collect()
}

/// Those of the processes that are still alive, with their resident memory. A page that two share counts twice.
pub fn usage(members: &[ProcessId]) -> Vec<ProcessUse> {
    let read_one = |&id: &ProcessId| {
        let stat = stat_of(id)?;
        let cpu_secs = seconds(stat.utime + stat.stime) + reaped_secs(&stat);
        let (memory_bytes, entry) = (stat.rss * procfs::page_size(), Entry::from(stat));
        entry.alive.then_some(ProcessUse { id, program: entry.program, cpu_secs, memory_bytes })
    };
    members.iter().filter_map(read_one).collect()
}

/// The process's memory, with each shared page divided among those that have it. `None` if it cannot be read.
///
/// This walks its page tables, at about 10 ms for each GiB.
pub fn own_share_of_memory(pid: i32) -> Option<u64> {
    let rollup = Process::new(pid).and_then(|process| process.smaps_rollup()).ok()?;
    rollup.memory_map_rollup.0.first()?.extension.map.get("Pss").copied()
}

/// The CPU time of the children that this process has reaped.
pub fn reaped_cpu_secs(parent: ProcessId) -> f64 {
    stat_of(parent).as_ref().map_or(0.0, reaped_secs)
}

fn stat_of(id: ProcessId) -> Option<Stat> {
    let stat = Stat::from_file(format!("/proc/{}/stat", id.pid)).ok()?;
    (stat.starttime == id.start_ticks).then_some(stat)
}

fn reaped_secs(stat: &Stat) -> f64 {
    seconds((stat.cutime + stat.cstime).unsigned_abs())
}

fn seconds(ticks: u64) -> f64 {
    ticks as f64 / procfs::ticks_per_second() as f64
}

/// This program, even after its file has been replaced.
pub fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// A path by which another process can run this program, while this one lives.
pub fn own_program_for_others() -> io::Result<PathBuf> {
    Ok(format!("/proc/{}/exe", std::process::id()).into())
}

/// The pid of the process at the other end.
pub fn peer_pid(socket: &UnixStream) -> io::Result<i32> {
    Ok(getsockopt(socket, PeerCredentials)?.pid())
}

/// The user whose open socket at `client` is connected to `server`.
pub fn client_user(client: SocketAddrV4, server: SocketAddrV4) -> Option<u32> {
    let mut sockets = procfs::net::tcp().ok()?.into_iter();
    // A socket that has been closed has no inode, and shows as root's.
    let found =
        sockets.find(|row| row.local_address == client.into() && row.remote_address == server.into() && row.inode != 0);
    found.map(|row| row.uid)
}

/// False also if that cannot be told.
pub fn is_on_network_file_system(path: &Path) -> bool {
    nix::sys::statfs::statfs(path)
        .is_ok_and(|system| NETWORK_FILE_SYSTEMS.contains(&(system.filesystem_type().0 as u32)))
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
}
