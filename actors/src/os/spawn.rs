//! Starting a process that inherits nothing by accident.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use nix::libc;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::SigSet;
use nix::sys::stat::{Mode, umask};
use nix::unistd::{ForkResult, fork, setsid};

pub use super::system::{own_program, own_program_for_others};
use super::terminal::{self, Terminal};
use crate::model::{Launch, Stderr};

static FIRST_FILE_LIMIT: OnceLock<(u64, u64)> = OnceLock::new();

/// Raises this process's descriptor limit. Processes that it [isolates](isolate) get the old one.
pub fn raise_file_limit() -> io::Result<()> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    FIRST_FILE_LIMIT.get_or_init(|| (soft, hard));
    // An older macOS refuses an unlimited soft limit. A later one accepts it, and keeps to a lower one all the same.
    let open_max = 10_240.clamp(soft, hard);
    setrlimit(Resource::RLIMIT_NOFILE, hard, hard).or_else(|_| setrlimit(Resource::RLIMIT_NOFILE, open_max, hard))?;
    // SAFETY: it takes nothing, and touches no memory.
    let in_effect = unsafe { libc::getdtablesize() };
    Ok(setrlimit(Resource::RLIMIT_NOFILE, in_effect.unsigned_abs().into(), hard)?)
}

/// Gives the command a new session, default signal handling, and no descriptors but 0, 1 and 2.
pub fn isolate(command: &mut Command, mask: Option<u32>) -> &mut Command {
    // SAFETY: the closure makes only async-signal-safe system calls, and allocates nothing.
    unsafe { command.pre_exec(move || reset_inherited_state(mask)) }
}

/// Does the work of [`isolate`]. It runs in a child, before its exec.
pub(super) fn reset_inherited_state(mask: Option<u32>) -> io::Result<()> {
    setsid()?;
    for signal in 1..=64 {
        // SAFETY: restoring the default action runs no code of ours. Numbers that cannot be set only fail.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    SigSet::empty().thread_set_mask()?;
    // Marked and not closed, as the standard library still needs one of them to report a failed exec.
    close_fds::set_fds_cloexec(3, &[]);
    if let Some(&(soft, hard)) = FIRST_FILE_LIMIT.get() {
        // Fails only if the hard limit was lowered since, and then the child has less than the old limit anyway.
        let _ = setrlimit(Resource::RLIMIT_NOFILE, soft, hard);
    }
    if let Some(mask) = mask {
        umask(Mode::from_bits_truncate(mask as libc::mode_t));
    }
    Ok(())
}

/// A command's stdin, stdout and stderr, and their other ends.
pub struct CommandStreams {
    /// The ends that the command gets.
    pub standard: [OwnedFd; 3],
    /// `None` for a command with no input.
    pub input: Option<InputEnd>,
    /// One pipe for each of its logs.
    pub outputs: Vec<PipeReader>,
}

/// Where the input for a command is written.
pub enum InputEnd {
    Pipe(PipeWriter),
    /// With the output pipe that it is to be relayed into.
    Terminal(Terminal, PipeWriter),
}

impl CommandStreams {
    pub fn of(launch: &Launch) -> io::Result<Self> {
        let (output, stdout) = io::pipe()?;
        let mut outputs = vec![output];
        if let Some(size) = launch.pty {
            let terminal = terminal::open(size)
                .map_err(|error| io::Error::new(error.kind(), format!("cannot open a terminal: {error}")))?;
            let side = || terminal.slave.try_clone();
            let standard = [side()?, side()?, side()?];
            return Ok(Self { standard, input: Some(InputEnd::Terminal(terminal, stdout)), outputs });
        }
        let stderr = if launch.config.stderr == Stderr::Separate {
            let (output, stderr) = io::pipe()?;
            outputs.push(output);
            stderr
        } else {
            stdout.try_clone()?
        };
        let (stdin, input) = match launch.stdin {
            Some(_) => io::pipe().map(|(stdin, input)| (stdin.into(), Some(InputEnd::Pipe(input))))?,
            None => (File::open("/dev/null")?.into(), None),
        };
        Ok(Self { standard: [stdin, stdout.into(), stderr.into()], input, outputs })
    }
}

/// Like [`isolate`], and the command is not the caller's child: the child exits at once, leaving it to init.
pub fn detach(command: &mut Command) -> &mut Command {
    let leave_parent = || {
        // SAFETY: this runs in a child with one thread, and both sides go on with async-signal-safe calls only.
        if let ForkResult::Parent { .. } = unsafe { fork() }? {
            // SAFETY: ends the process without running any of its code.
            unsafe { libc::_exit(0) }
        }
        Ok(())
    };
    // SAFETY: as stated within the closure.
    isolate(unsafe { command.pre_exec(leave_parent) }, Some(0o022))
}

/// This process's file mode mask. It is changed for a moment, so call this before starting any thread.
pub fn own_umask() -> u32 {
    let mask = umask(Mode::S_IRWXG | Mode::S_IRWXO);
    umask(mask);
    mask.bits() as _
}
