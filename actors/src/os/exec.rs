//! Starting a task's command without copying this process, whose size would otherwise set the cost.
//!
//! The standard library forks as soon as a child needs any preparation, and `posix_spawn` can set no mask, limit or
//! terminal. So this does as `posix_spawn` does: the child borrows our memory, and this thread waits for its `exec`.
//!
//! The wait lasts for as long as the task's folder or program hangs. Until its `exec` the child carries a name made of
//! the task's id, so that it can be found and killed before it has run anything.

use std::convert::Infallible;
use std::ffi::{CString, OsStr, c_char, c_int, c_void};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, ptr};

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{SigSet, SigmaskHow};
use rustix::process::{Pid, WaitOptions, getpid, getppid, waitpid};

use super::inherited;
use super::spawn::reset_inherited_state;
use super::stack::GuardedStack;
use crate::model::{Launch, OsText, text};

const STACK_BYTES: usize = 64 * 1024;

/// A command that has not been reaped.
pub struct Child(Pid);

impl Child {
    pub fn pid(&self) -> i32 {
        self.0.as_raw_pid()
    }

    /// `None` if something else in this process has reaped it.
    pub fn wait(&self) -> Option<ExitStatus> {
        let (_, status) = rustix::io::retry_on_intr(|| waitpid(Some(self.0), WaitOptions::empty())).ok()??;
        Some(ExitStatus::from_raw(status.as_raw()))
    }
}

/// The name of a task's process until its `exec`. With a task's id, it is just as long as the kernel allows.
pub fn name_before_exec(task: &str) -> String {
    format!("tw-{task:.12}")
}

/// Starts the command on this stdin, stdout and stderr. The error names what failed.
///
/// Once `cancelled` is set or this process has died, either the child has its [name](name_before_exec) already, or
/// the command never runs.
pub fn start(launch: &Launch, streams: [OwnedFd; 3], cancelled: &AtomicBool) -> io::Result<Child> {
    let program = launch.argv.first().ok_or(io::ErrorKind::InvalidInput)?;
    let describe = |verb: &str, what: &OsText, error: io::Error| {
        io::Error::new(error.kind(), format!("cannot {verb} {:?}: {error}", text::abridged(&what.lossy(), 200)))
    };
    let plan = Plan::new(launch, program.as_os_str(), streams, cancelled);
    let mut plan = plan.map_err(|error| describe("run", program, error))?;
    plan.spawn().map_err(|error| {
        if plan.failed_to_enter { describe("enter", &launch.cwd, error) } else { describe("run", program, error) }
    })
}

/// Strings as `exec` takes them.
struct Strings {
    pointers: Vec<*const c_char>,
    _owners: Vec<CString>,
}

impl Strings {
    fn new(strings: impl Iterator<Item = Vec<u8>>) -> io::Result<Self> {
        let owners = strings.map(CString::new).collect::<Result<Vec<_>, _>>()?;
        Ok(Self { pointers: owners.iter().map(|text| text.as_ptr()).chain([ptr::null()]).collect(), _owners: owners })
    }
}

/// All that the child needs, made beforehand, as it must not allocate.
struct Plan<'a> {
    name: CString,
    parent: Pid,
    cancelled: &'a AtomicBool,
    /// Where the program may be, in the order of the task's own `PATH`.
    places: Vec<CString>,
    arguments: Strings,
    environment: Strings,
    folder: CString,
    streams: [OwnedFd; 3],
    launch: &'a Launch,
    /// Written by the child.
    failure: Option<io::Error>,
    /// Written by the child: whether the failure was in changing to the folder.
    failed_to_enter: bool,
}

impl<'a> Plan<'a> {
    fn new(launch: &'a Launch, program: &OsStr, streams: [OwnedFd; 3], cancelled: &'a AtomicBool) -> io::Result<Self> {
        let path = launch.env.get("PATH").map_or(OsStr::new("/bin:/usr/bin"), OsText::as_os_str);
        let place = |folder: std::path::PathBuf| {
            let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { &folder };
            CString::new(folder.join(program).as_os_str().as_bytes())
        };
        let places = match program.as_bytes() {
            whole if whole.is_empty() || whole.contains(&b'/') => vec![CString::new(whole)?],
            _ => std::env::split_paths(path).map(place).collect::<Result<_, _>>()?,
        };
        // If the host has closed its own standard streams, one of these could be overwritten before it is copied.
        let [stdin, stdout, stderr] =
            streams.map(|stream| if stream.as_raw_fd() < 3 { stream.try_clone() } else { Ok(stream) });
        let variable = |(name, value): (&String, &OsText)| [name.as_bytes(), value.as_os_str().as_bytes()].join(&b'=');
        Ok(Self {
            name: CString::new(name_before_exec(&launch.task))?,
            parent: getpid(),
            cancelled,
            places,
            arguments: Strings::new(launch.argv.iter().map(|word| word.as_os_str().as_bytes().to_vec()))?,
            environment: Strings::new(launch.env.iter().map(variable))?,
            folder: CString::new(launch.cwd.as_os_str().as_bytes())?,
            streams: [stdin?, stdout?, stderr?],
            launch,
            failure: None,
            failed_to_enter: false,
        })
    }

    fn spawn(&mut self) -> io::Result<Child> {
        extern "C" fn child(plan: *mut c_void) -> c_int {
            // SAFETY: this is the plan that `clone` was given, and its owner sleeps until this process is done with it.
            let plan = unsafe { &mut *plan.cast::<Plan<'_>>() };
            plan.failure = plan.become_command().err();
            127
        }
        // For a script with no `#!`, `execvpe` copies the argument list onto the stack.
        let stack = GuardedStack::new(STACK_BYTES + size_of_val(&*self.arguments.pointers))?;
        // No handler of ours may run in the child.
        let usual_mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        // SAFETY: the stack is aligned and outlives the call, which returns only after the child's exec or exit. The
        // child makes system calls, takes no lock, and writes nothing of ours but the two fields for its failure.
        let pid = Errno::result(unsafe { libc::clone(child, stack.top(), flags, ptr::from_mut(self).cast()) });
        let _ = usual_mask.thread_set_mask();
        let child = Child(Pid::from_raw(pid?).ok_or(io::ErrorKind::Other)?);
        let Some(failure) = self.failure.take() else { return Ok(child) };
        child.wait();
        Err(failure)
    }

    fn become_command(&mut self) -> io::Result<Infallible> {
        // The name comes first: whoever cancels a launch looks for the name afterwards.
        nix::sys::prctl::set_name(&self.name)?;
        std::sync::atomic::fence(Ordering::SeqCst);
        if self.cancelled.load(Ordering::SeqCst) || getppid() != Some(self.parent) {
            return Err(Errno::ECANCELED.into());
        }
        let [stdin, stdout, stderr] = &self.streams;
        rustix::stdio::dup2_stdin(stdin)?;
        rustix::stdio::dup2_stdout(stdout)?;
        rustix::stdio::dup2_stderr(stderr)?;
        reset_inherited_state(self.launch.umask)?;
        inherited::apply(self.launch.nice, &self.launch.soft_limits);
        if self.launch.pty.is_some() {
            rustix::process::ioctl_tiocsctty(stdin)?;
        }
        // A child that hangs below must not keep the parent's connections, pipes and locks open.
        // SAFETY: the child has its own table of descriptors, and uses none of these again.
        Errno::result(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) })?;
        rustix::process::chdir(&*self.folder).inspect_err(|_| self.failed_to_enter = true)?;
        let mut failure = Errno::ENOENT;
        for place in &self.places {
            // SAFETY: the strings are terminated, both lists end in a null, and all of them outlive the call.
            unsafe {
                libc::execvpe(place.as_ptr(), self.arguments.pointers.as_ptr(), self.environment.pointers.as_ptr())
            };
            match Errno::last() {
                Errno::ENOENT | Errno::ESTALE | Errno::ENODEV | Errno::ETIMEDOUT => {}
                Errno::ENOTDIR if self.places.len() > 1 => {}
                Errno::EACCES => failure = Errno::EACCES,
                other => return Err(other.into()),
            }
        }
        Err(failure.into())
    }
}
