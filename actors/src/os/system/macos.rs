//! The answers of macOS, most of them from `libproc`.

use std::ffi::{c_char, c_int};
use std::io;
use std::net::SocketAddrV4;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use listeners::{Protocol, SocketState};
use nix::errno::Errno;
use nix::libc;
use nix::sys::socket::{getsockopt, sockopt::LocalPeerPid};
use nix::sys::time::{TimeVal, TimeValLike};
use nix::unistd::{Pid, getsid};

use super::library;
pub use super::library::{arguments, environment_values};
use crate::model::ProcessId;
use crate::os::entry::{Entry, ProcessUse};

/// Counts from the boot, and goes on while the machine is asleep.
pub const UPTIME_CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;
/// The bytes in the unit of `ru_maxrss`.
pub const PEAK_MEMORY_UNIT: u64 = 1;

pub fn boot_id() -> Option<String> {
    let mut id = [0 as c_char; 64];
    let (name, mut length) = (c"kern.bootsessionuuid".as_ptr(), id.len());
    // SAFETY: the name is terminated, and at most `length` bytes are written to `id`.
    let code = unsafe { libc::sysctlbyname(name, id.as_mut_ptr().cast(), &raw mut length, null_mut(), 0) };
    (code == 0).then(|| text_of(&id))
}

fn text_of(characters: &[c_char]) -> String {
    let bytes = characters.iter().map(|character| character.cast_unsigned()).take_while(|&byte| byte != 0);
    String::from_utf8_lossy(&Vec::from_iter(bytes)).into_owned()
}

/// `None` for a process that has gone.
///
/// # Safety
/// `T` must be the structure of integers that `flavor` fills.
unsafe fn info<T>(pid: i32, flavor: c_int) -> io::Result<Option<T>> {
    const WITH_ZOMBIES: u64 = 1;
    // SAFETY: zero is a value of `T`.
    let (mut info, size) = (unsafe { std::mem::zeroed::<T>() }, size_of::<T>() as c_int);
    // SAFETY: at most `size` bytes are written to `info`.
    if unsafe { libc::proc_pidinfo(pid, flavor, WITH_ZOMBIES, (&raw mut info).cast(), size) } == size {
        return Ok(Some(info));
    }
    let error = io::Error::last_os_error();
    if matches!(error.raw_os_error(), Some(libc::ESRCH | libc::EPERM)) { Ok(None) } else { Err(error) }
}

/// Unlike the long form, this can be read of a setuid program too.
fn basic_info(pid: i32) -> io::Result<Option<libc::proc_bsdshortinfo>> {
    // SAFETY: that is this flavor's structure.
    unsafe { info(pid, libc::PROC_PIDT_SHORTBSDINFO) }
}

/// In microseconds since 1970. `None` for a process that has gone.
fn start_time(pid: i32) -> io::Result<Option<u64>> {
    /// The `libc` crate lacks `struct kinfo_proc`, which has 648 bytes and begins with the start time.
    #[repr(C)]
    struct KinfoProc(libc::timeval, [u8; 632]);

    let mut found = KinfoProc(libc::timeval { tv_sec: 0, tv_usec: 0 }, [0; 632]);
    let (mut name, mut length) = ([libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_PID, pid], size_of::<KinfoProc>());
    // SAFETY: the name has four parts, and at most `length` bytes are written to `found`.
    Errno::result(unsafe {
        libc::sysctl(name.as_mut_ptr(), 4, (&raw mut found).cast(), &raw mut length, null_mut(), 0)
    })?;
    Ok((length > 0).then(|| TimeVal::from(found.0).num_microseconds().unsigned_abs()))
}

/// The process with this pid, if there is one. An error means that it could not be looked up.
pub fn look_up(pid: i32) -> io::Result<Option<Entry>> {
    // To `getsid`, 0 means the caller.
    let found = if pid > 0 { start_time(pid)?.zip(basic_info(pid)?) } else { None };
    Ok(found.map(|(start_ticks, info)| Entry {
        id: ProcessId { pid, start_ticks },
        parent: info.pbsi_ppid.cast_signed(),
        group: info.pbsi_pgid.cast_signed(),
        // A zombie has none.
        session: getsid(Some(Pid::from_raw(pid))).map_or(0, Pid::as_raw),
        program: text_of(&info.pbsi_comm),
        alive: info.pbsi_status != libc::SZOMB,
    }))
}

pub fn pids() -> io::Result<Vec<i32>> {
    // With room for those that begin between the two calls.
    let mut pids = vec![0; table_size() as usize * 2];
    // SAFETY: at most the given number of bytes is written to `pids`.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&*pids) as c_int) };
    if count <= 0 {
        return Err(io::Error::last_os_error());
    }
    pids.truncate(count as usize);
    pids.retain(|&pid| pid > 0);
    Ok(pids)
}

/// An upper bound on the size of the process table, which is cheap to read.
pub fn table_size() -> u32 {
    // SAFETY: with no buffer, it only counts.
    unsafe { libc::proc_listallpids(null_mut(), 0) }.max(0).cast_unsigned()
}

pub fn own_thread_count() -> io::Result<usize> {
    // SAFETY: that is this flavor's structure.
    let own: Option<libc::proc_taskinfo> = unsafe { info(std::process::id().cast_signed(), libc::PROC_PIDTASKINFO) }?;
    Ok(own.ok_or(io::ErrorKind::NotFound)?.pti_threadnum as usize)
}

/// Those of the processes that are still alive, with their resident memory. A page that two share counts twice.
pub fn usage(members: &[ProcessId]) -> Vec<ProcessUse> {
    let living = |id: &ProcessId| look_up(id.pid).ok()?.filter(|entry| entry.id == *id && entry.alive);
    library::usage(members.iter().filter_map(living).collect())
}

fn resource_usage(pid: i32) -> Option<libc::rusage_info_v2> {
    // SAFETY: it is all integers, for which zero is a value.
    let mut used = unsafe { std::mem::zeroed::<libc::rusage_info_v2>() };
    // SAFETY: despite its declared type, the call takes a pointer to the structure of that version, and fills it.
    (unsafe { libc::proc_pid_rusage(pid, libc::RUSAGE_INFO_V2, (&raw mut used).cast()) } == 0).then_some(used)
}

/// The process's memory without the shared pages that it has not changed. `None` if it cannot be read.
pub fn own_share_of_memory(pid: i32) -> Option<u64> {
    Some(resource_usage(pid)?.ri_phys_footprint)
}

/// The file that this program was started from. After an upgrade that is the new program.
pub fn own_program() -> io::Result<PathBuf> {
    std::path::absolute(std::env::current_exe()?)
}

/// A path by which another process can run this program.
pub fn own_program_for_others() -> io::Result<PathBuf> {
    own_program()
}

/// The pid of the process at the other end.
pub fn peer_pid(socket: &UnixStream) -> io::Result<i32> {
    Ok(getsockopt(socket, LocalPeerPid)?)
}

/// The user whose open socket is at `client`. The system gives no two users one port, so the server is not compared.
pub fn client_user(client: SocketAddrV4, _server: SocketAddrV4) -> Option<u32> {
    let is_client = |open: &listeners::Listener| {
        (open.protocol, open.state, open.socket) == (Protocol::TCP, SocketState::Established, client.into())
    };
    let socket = listeners::get_all().ok()?.into_iter().find(is_client)?;
    Some(basic_info(socket.process.pid.cast_signed()).ok()??.pbsi_uid)
}

/// False also if that cannot be told.
pub fn is_on_network_file_system(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|system| system.f_flags & libc::MNT_LOCAL.cast_unsigned() == 0)
}
