//! What a child does between its birth and the `exec` of the task's command.

use std::convert::Infallible;
use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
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

use crate::model::{Launch, OsText};
use crate::os::inherited;
use crate::os::spawn::reset_inherited_state;

/// Runs a script that has no `#!`.
const SHELL: &CStr = c"/bin/sh";

/// A command that has not been reaped.
pub struct Child(Pid);

impl Child {
    pub(super) fn with_pid(pid: i32) -> io::Result<Self> {
        Ok(Self(Pid::from_raw(pid).ok_or(io::ErrorKind::Other)?))
    }

    pub(super) fn signal(&self, signal: rustix::process::Signal) {
        let _ = rustix::process::kill_process(self.0, signal);
    }

    pub fn pid(&self) -> i32 {
        self.0.as_raw_pid()
    }

    /// `None` if something else in this process has reaped it.
    pub fn wait(&self) -> Option<ExitStatus> {
        let (_, status) = rustix::io::retry_on_intr(|| waitpid(Some(self.0), WaitOptions::empty())).ok()??;
        Some(ExitStatus::from_raw(status.as_raw()))
    }
}

/// On Linux, the name of a task's process until its `exec`. It is just as long as the kernel allows.
pub fn name_before_exec(task: &str) -> String {
    format!("tw-{task:.12}")
}

pub enum Failure {
    /// It could not change to the task's folder.
    Enter(io::Error),
    Run(io::Error),
}

impl<E: Into<io::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Run(error.into())
    }
}

/// For making a child, in which no handler of ours may run.
pub fn with_signals_blocked(make_child: impl FnOnce() -> nix::Result<i32>) -> nix::Result<i32> {
    let usual_mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let pid = make_child();
    let _ = usual_mask.thread_set_mask();
    pid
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
pub struct Plan<'a> {
    parent: Pid,
    pub cancelled: &'a AtomicBool,
    /// Where the program may be, in the order of the task's own `PATH`.
    places: Vec<CString>,
    /// [`SHELL`], and then the command's arguments.
    arguments: Strings,
    environment: Strings,
    folder: CString,
    streams: [OwnedFd; 3],
    pub launch: &'a Launch,
}

impl<'a> Plan<'a> {
    pub fn new(
        launch: &'a Launch,
        program: &OsStr,
        streams: [OwnedFd; 3],
        cancelled: &'a AtomicBool,
    ) -> io::Result<Self> {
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
        let words = launch.argv.iter().map(|word| word.as_os_str().as_bytes());
        Ok(Self {
            parent: getpid(),
            cancelled,
            places,
            arguments: Strings::new([SHELL.to_bytes()].into_iter().chain(words).map(<[u8]>::to_vec))?,
            environment: Strings::new(launch.env.iter().map(variable))?,
            folder: CString::new(launch.cwd.as_os_str().as_bytes())?,
            streams: [stdin?, stdout?, stderr?],
            launch,
        })
    }

    /// On macOS, the leader of a terminal cannot finish exiting while the terminal has unread output, such as an echo.
    pub fn discard_terminal_output(&self) {
        if self.launch.pty.is_some() {
            let _ = rustix::termios::tcflush(&self.streams[0], rustix::termios::QueueSelector::IOFlush);
        }
    }

    fn check_still_wanted(&self) -> Result<(), Failure> {
        let is_wanted = !self.cancelled.load(Ordering::SeqCst) && getppid() == Some(self.parent);
        if is_wanted { Ok(()) } else { Err(Errno::ECANCELED.into()) }
    }

    /// Runs in the child. The descriptors in `kept` stay open until the `exec`.
    pub fn become_command(&mut self, kept: &[RawFd]) -> Result<Infallible, Failure> {
        self.check_still_wanted()?;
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
        unsafe { close_fds::close_open_fds(3, kept) };
        rustix::process::chdir(&*self.folder).map_err(|error| Failure::Enter(error.into()))?;
        let environment = self.environment.pointers.as_ptr();
        let exec = |program: &CStr, arguments: &[*const c_char]| {
            // SAFETY: the strings are terminated, both lists end in a null, and all of them outlive the call.
            unsafe { libc::execve(program.as_ptr(), arguments.as_ptr(), environment) };
            Errno::last()
        };
        let mut failure = Errno::ENOENT;
        for place in &self.places {
            // The folder, or the last place, may have hung for a long time.
            self.check_still_wanted()?;
            let arguments = &mut self.arguments.pointers;
            match exec(place, &arguments[1..]) {
                Errno::ENOEXEC => {
                    arguments[1] = place.as_ptr();
                    return Err(exec(SHELL, arguments).into());
                }
                Errno::ENOENT | Errno::ESTALE | Errno::ENODEV | Errno::ETIMEDOUT => {}
                Errno::ENOTDIR if self.places.len() > 1 => {}
                Errno::EACCES => failure = Errno::EACCES,
                other => return Err(other.into()),
            }
        }
        Err(failure.into())
    }
}
