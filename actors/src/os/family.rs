//! Being a parent: forking, reaping, and how a process takes signals.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::time::{TimeVal, TimeValLike};
use nix::unistd::fork;

use super::system;
use crate::model::Usage;

/// Makes the process ignore these signals.
pub fn ignore(signals: &[Signal]) {
    for &ignored in signals {
        // SAFETY: no handler is installed, so no code of ours runs in signal context.
        let _ = unsafe { signal(ignored, SigHandler::SigIgn) };
    }
}

/// Gives these signals their default action again.
pub fn restore_default(signals: &[Signal]) {
    for &restored in signals {
        // SAFETY: no handler is installed, so no code of ours runs in signal context.
        let _ = unsafe { signal(restored, SigHandler::SigDfl) };
    }
}

/// Names the process in `ps` and `top`, which would show "exe". On macOS it has its program's name already.
pub fn set_name(#[cfg_attr(not(target_os = "linux"), expect(unused_variables))] name: &std::ffi::CStr) {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_name(name);
}

/// Has Linux resume this process, should it be paused when its parent dies.
pub fn resume_when_orphaned() {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_pdeathsig(Signal::SIGCONT);
}

/// Returns the heap's free pages to the system.
pub fn give_back_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it touches only memory that is free, under the allocator's own lock.
    unsafe {
        libc::malloc_trim(0)
    };
}

/// Proof that the process had one thread when it was made, for a holder that starts none.
pub struct SingleThreaded(());

impl SingleThreaded {
    pub fn check() -> io::Result<Self> {
        match system::own_thread_count()? {
            1 => Ok(Self(())),
            _ => Err(io::Error::other("the program has started a thread already; call `use_keeper` first in `main`")),
        }
    }

    pub fn fork(&self) -> io::Result<Side> {
        // SAFETY: with one thread, no lock is held across the fork, so the child may run any code.
        Ok(if unsafe { fork() }?.is_child() { Side::Child } else { Side::Parent })
    }
}

pub enum Side {
    Parent,
    Child,
}

/// Reaps a child that has ended, and adds what it and its reaped descendants have used. `None` if none has ended yet.
///
/// `pid` and `flags` are those of `wait4`.
pub(super) fn reap(pid: i32, flags: i32, usage: &mut Usage) -> nix::Result<Option<(i32, ExitStatus)>> {
    // SAFETY: an `rusage` is all integers, for which zero is a value.
    let (mut status, mut used) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers are to live values of the types that it writes.
    let reaped = Errno::result(unsafe { libc::wait4(pid, &raw mut status, libc::WNOHANG | flags, &raw mut used) })?;
    let micros = (TimeVal::from(used.ru_utime) + TimeVal::from(used.ru_stime)).num_microseconds();
    usage.cpu_secs = ((usage.cpu_secs * 1e6).round() + micros as f64) / 1e6;
    usage.peak_memory_bytes = usage.peak_memory_bytes.max(used.ru_maxrss.unsigned_abs() * system::PEAK_MEMORY_UNIT);
    Ok((reaped > 0).then(|| (reaped, ExitStatus::from_raw(status))))
}
