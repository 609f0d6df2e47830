//! Linux shows which call each thread is blocked in, and on which descriptors.
//!
//! Descriptors are known by the text of their links. Following a link could hang on the user's file system.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use procfs::net::TcpState;
use procfs::process::{FDInfo, FDTarget, Process, Stat};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::termios::{LocalModes, tcgetattr};

use super::blocked::{Blocked, can_read};
use super::found::{Activity, InputSource, Reader, TerminalMode, Wait};
use crate::model::ProcessId;
use crate::os::process::Entry;

struct Member {
    process: Process,
    stat: Stat,
    /// Empty if they are hidden.
    open: Vec<FDInfo>,
}

struct Terminal {
    path: PathBuf,
    slave: File,
}

impl Terminal {
    /// The controlling terminal of this process. Pseudo-terminals all have one major number, and their name as the minor.
    fn of(process: &Stat) -> Option<Self> {
        let (_, number) = (process.tty_nr != 0).then(|| process.tty_nr())?;
        let path = PathBuf::from(format!("/dev/pts/{number}"));
        let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Some(Self { slave: rustix::fs::open(&path, flags, Mode::empty()).ok()?.into(), path })
    }

    fn mode(&self) -> TerminalMode {
        match tcgetattr(&self.slave).map(|mode| mode.local_modes) {
            Ok(modes) if !modes.contains(LocalModes::ICANON) => TerminalMode::Keys,
            Ok(modes) if !modes.contains(LocalModes::ECHO) => TerminalMode::Password,
            _ => TerminalMode::Lines,
        }
    }

    /// A terminal lets one reader in at a time, so a read of no bytes is refused exactly while another read is blocked.
    fn is_being_read(&self) -> bool {
        rustix::io::read(&self.slave, &mut [0u8; 0]) == Err(Errno::AGAIN)
    }
}

pub fn read(command: ProcessId, pids: &[i32], source: InputSource) -> Activity {
    let has_write_end_as_stdin = |&pid: &i32| FDInfo::from_raw_fd(pid, 0).is_ok_and(|stdin| is_write_end(&stdin));
    if source == InputSource::None && !pids.iter().any(has_write_end_as_stdin) {
        return Activity::default();
    }
    let members: Vec<_> = pids.iter().filter_map(|&pid| Member::read(pid, command.pid)).collect();
    let Some(leader) = members.iter().find(|member| member.id() == command) else { return Activity::default() };
    let terminal = (source == InputSource::Terminal).then(|| Terminal::of(&leader.stat)).flatten();
    let mode = terminal.as_ref().map(Terminal::mode).unwrap_or_default();
    let parents: HashSet<_> = members.iter().map(|member| member.stat.ppid).collect();
    let is_leaf = |member: &Member| !parents.contains(&member.stat.pid);

    let is_being_read = LazyCell::new(|| terminal.as_ref().is_some_and(Terminal::is_being_read));
    let input = Input { source, terminal: terminal.as_ref(), mode, is_being_read: &|| *is_being_read };
    let readers = members.iter().filter_map(|member| member.as_reader(&input, is_leaf(member)));
    let reader = readers.max_by_key(|reader| reader.wait);
    let leaves = members.iter().filter(|member| is_leaf(member) && member.is_alive()).map(Member::id);
    let leaves = leaves.filter(|&leaf| leaf != command).collect();
    if reader.is_none() {
        return Activity { leaves, ..Activity::default() };
    }
    let ticks = |Member { stat, .. }: &Member| (stat.utime + stat.stime) as f64 + (stat.cutime + stat.cstime) as f64;
    Activity {
        reader,
        mode,
        cpu_secs: members.iter().map(ticks).sum::<f64>() / procfs::ticks_per_second() as f64,
        is_running: members.iter().any(|member| matches!(member.stat.state, 'R' | 'D')),
        listens_on_tcp: listens_on_tcp(&members),
        leaves,
    }
}

struct Input<'a> {
    source: InputSource,
    terminal: Option<&'a Terminal>,
    mode: TerminalMode,
    is_being_read: &'a dyn Fn() -> bool,
}

impl Input<'_> {
    fn is(&self, file: &FDInfo) -> bool {
        match (&file.target, self.terminal) {
            (FDTarget::Pipe(inode), _) => self.source == InputSource::Pipe(*inode),
            (FDTarget::Path(path), Some(terminal)) => *path == terminal.path || path == Path::new("/dev/tty"),
            _ => false,
        }
    }
}

impl Member {
    fn read(pid: i32, session: i32) -> Option<Self> {
        let process = Process::new(pid).ok()?;
        let stat = process.stat().ok().filter(|stat| stat.session == session)?;
        let open = process.fd().into_iter().flatten().flatten().collect();
        Some(Self { process, stat, open })
    }

    fn id(&self) -> ProcessId {
        ProcessId { pid: self.stat.pid, start_ticks: self.stat.starttime }
    }

    fn is_alive(&self) -> bool {
        Entry::from(self.stat.clone()).alive
    }

    fn as_reader(&self, input: &Input<'_>, is_leaf: bool) -> Option<Reader> {
        let inputs: Vec<_> = self.open.iter().filter(|file| input.is(file)).map(|file| file.fd).collect();
        let is_stuck = self.open.iter().any(|file| file.fd == 0 && is_write_end(file));
        if self.stat.state != 'S' || (inputs.is_empty() && !is_stuck && !self.open.is_empty()) {
            return None;
        }
        let threads = self.process.tasks().ok()?.flatten();
        let threads: Vec<_> =
            threads.map(|thread| (thread.tid, Blocked::of(&self.process, &thread, &self.open))).collect();
        let has_other_work =
            !is_leaf || self.open.iter().any(brings_events) || threads.iter().any(|(_, on)| *on == Blocked::Sleep);
        let unless = |has_others| Some(if has_others { Wait::AmongOthers } else { Wait::OnlyInput });
        let in_read = || unless(threads.len() > 1 && has_other_work);
        let is_foreground = self.stat.pgrp == self.stat.tpgid;

        let wait_of = |blocked: &Blocked| match blocked {
            Blocked::Read(descriptor) if inputs.contains(descriptor) => in_read(),
            Blocked::Poll { readable, .. } if is_stuck && readable.contains(&0) => Some(Wait::Unanswerable),
            Blocked::Poll { readable, has_timeout } if readable.iter().any(|polled| inputs.contains(polled)) => {
                unless(*has_timeout || has_other_work)
            }
            Blocked::HiddenRead | Blocked::Hidden if is_foreground && (input.is_being_read)() => in_read(),
            Blocked::HiddenPoll if is_stuck => Some(Wait::Unanswerable),
            Blocked::HiddenPoll if !inputs.is_empty() => Some(Wait::AmongOthers),
            Blocked::Hidden if is_foreground && input.mode != TerminalMode::Lines => Some(Wait::AmongOthers),
            _ => None,
        };
        let (wait, thread) = threads.iter().filter_map(|(thread, on)| Some((wait_of(on)?, *thread))).max()?;
        let thread = self.process.task_from_tid(thread).ok()?;
        let sleeps = thread.status().ok()?.voluntary_ctxt_switches.or(Some(0));
        Some(Reader { process: self.id(), wait, sleeps, written: thread.io().ok().map(|io| io.wchar) })
    }
}

fn is_write_end(file: &FDInfo) -> bool {
    matches!(file.target, FDTarget::Pipe(_)) && !can_read(file)
}

/// Whether it is a socket, a file watch, or the master of another terminal. Runtimes keep pipes for their own use.
fn brings_events(file: &FDInfo) -> bool {
    match &file.target {
        FDTarget::Socket(_) => true,
        FDTarget::AnonInode(kind) => kind.contains("notify"),
        FDTarget::Path(path) => path.ends_with("ptmx"),
        _ => false,
    }
}

fn listens_on_tcp(members: &[Member]) -> bool {
    let inode = |file: &FDInfo| if let FDTarget::Socket(inode) = file.target { Some(inode) } else { None };
    let sockets: HashSet<_> = members.iter().flat_map(|member| &member.open).filter_map(inode).collect();
    let mut rows = [procfs::net::tcp, procfs::net::tcp6].into_iter().flat_map(|read| read().unwrap_or_default());
    !sockets.is_empty() && rows.any(|row| row.state == TcpState::Listen && sockets.contains(&row.inode))
}
