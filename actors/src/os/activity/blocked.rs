//! What one thread is blocked on.
//!
//! Its system call says so exactly, but reading that takes the right to trace the process. Where Yama denies that, the
//! name of the kernel function that it sleeps in still tells the kind of wait. Of a setuid program even that is hidden.

use std::fs;
use std::os::unix::fs::FileExt;

use nix::libc::{self, c_long};
use procfs::process::{FDInfo, FDTarget, Process, Syscall, Task};

/// How many of the descriptors in a `poll` or `select` are looked at.
const MOST_POLLED: u64 = 1024;

#[derive(Debug, PartialEq)]
pub enum Blocked {
    /// In a read of this descriptor.
    Read(i32),
    /// Until one of these descriptors is readable.
    Poll {
        readable: Vec<i32>,
        has_timeout: bool,
    },
    /// In a read of a terminal or a socket. Which one is hidden.
    HiddenRead,
    /// On descriptors that are hidden.
    HiddenPoll,
    /// All is hidden.
    Hidden,
    Sleep,
    Other,
}

impl Blocked {
    pub fn of(process: &Process, thread: &Task, open: &[FDInfo]) -> Self {
        match thread.syscall() {
            Ok(Syscall::Blocked { syscall_number, argument_registers, .. }) => {
                Self::in_call(process, syscall_number as c_long, argument_registers).unwrap_or(Self::HiddenPoll)
            }
            Ok(_) => Self::Other,
            Err(_) => Self::in_kernel_function(process, thread, open),
        }
    }

    /// `None` for a poll whose descriptors cannot be read.
    fn in_call(process: &Process, number: c_long, arguments: [u64; 6]) -> Option<Self> {
        let is_timed = |milliseconds: u64| milliseconds as i32 >= 0;
        let [first, second, third, fourth, fifth, _] = arguments;
        let (readable, has_timeout) = match number {
            libc::SYS_read | libc::SYS_readv | libc::SYS_preadv2 | libc::SYS_splice => {
                return Some(Self::Read(first as i32));
            }
            libc::SYS_nanosleep | libc::SYS_clock_nanosleep => return Some(Self::Sleep),
            libc::SYS_pselect6 => (selected(process, first, second)?, fifth != 0),
            libc::SYS_ppoll => (polled(process, first, second)?, third != 0),
            libc::SYS_epoll_pwait => (in_epoll(process, first as i32), is_timed(fourth)),
            libc::SYS_epoll_pwait2 => (in_epoll(process, first as i32), fourth != 0),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_select => (selected(process, first, second)?, fifth != 0),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_poll => (polled(process, first, second)?, is_timed(third)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_epoll_wait => (in_epoll(process, first as i32), is_timed(fourth)),
            _ => return Some(Self::Other),
        };
        Some(if readable.is_empty() && has_timeout { Self::Sleep } else { Self::Poll { readable, has_timeout } })
    }

    /// The names differ between kernels, and with what their compiler has inlined.
    fn in_kernel_function(process: &Process, thread: &Task, open: &[FDInfo]) -> Self {
        let name = fs::read_to_string(format!("/proc/{}/task/{}/wchan", process.pid, thread.tid)).unwrap_or_default();
        let is = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        if is(&["pipe_read", "pipe_wait"]) {
            let is_read_end = |file: &&FDInfo| matches!(file.target, FDTarget::Pipe(_)) && can_read(file);
            match open.iter().filter(is_read_end).collect::<Vec<_>>()[..] {
                [only] => Self::Read(only.fd),
                _ => Self::HiddenPoll,
            }
        } else if is(&["ep_poll", "epoll"]) {
            let is_epoll =
                |file: &&FDInfo| matches!(&file.target, FDTarget::AnonInode(kind) if kind.contains("eventpoll"));
            let readable = open.iter().filter(is_epoll).flat_map(|epoll| in_epoll(process, epoll.fd)).collect();
            Self::Poll { readable, has_timeout: true }
        } else if is(&["select", "poll"]) {
            Self::HiddenPoll
        } else if is(&["wait_woken", "tty_read"]) {
            Self::HiddenRead
        } else if is(&["nanosleep"]) {
            Self::Sleep
        } else if name.is_empty() || name == "0" {
            Self::Hidden
        } else {
            Self::Other
        }
    }
}

pub fn can_read(file: &FDInfo) -> bool {
    u32::from(file.mode) & libc::S_IRUSR != 0
}

fn memory(process: &Process, address: u64, length: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; if address == 0 { 0 } else { length as usize }];
    process.mem().ok()?.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
}

/// The members of the `fd_set` at `address`.
fn selected(process: &Process, count: u64, address: u64) -> Option<Vec<i32>> {
    let count = u64::from(count as u32).min(MOST_POLLED);
    let set = memory(process, address, count.div_ceil(usize::BITS.into()) * size_of::<usize>() as u64)?;
    let words = set.as_chunks().0.iter().map(|&word| usize::from_ne_bytes(word));
    let bits = words.flat_map(|word| (0..usize::BITS).map(move |bit| word >> bit & 1 == 1));
    Some((0..count as i32).zip(bits).filter_map(|(descriptor, is_set)| is_set.then_some(descriptor)).collect())
}

/// Those in the array of `pollfd` at `address` that ask for input.
fn polled(process: &Process, address: u64, count: u64) -> Option<Vec<i32>> {
    let array = memory(process, address, u64::from(count as u32).min(MOST_POLLED) * 8)?;
    let if_read = |&[a, b, c, d, e, f, _, _]: &[u8; 8]| {
        (i16::from_ne_bytes([e, f]) & libc::POLLIN != 0).then_some(i32::from_ne_bytes([a, b, c, d]))
    };
    Some(array.as_chunks().0.iter().filter_map(if_read).collect())
}

/// Reads lines such as `tfd: 0 events: 19 data: 0`.
fn in_epoll(process: &Process, epoll: i32) -> Vec<i32> {
    let if_read = |line: &str| {
        let mut fields = line.strip_prefix("tfd:")?.split_whitespace();
        let (descriptor, events) = (fields.next()?.parse().ok()?, u32::from_str_radix(fields.nth(1)?, 16).ok()?);
        (events & libc::EPOLLIN.cast_unsigned() != 0).then_some(descriptor)
    };
    let info = fs::read_to_string(format!("/proc/{}/fdinfo/{epoll}", process.pid)).unwrap_or_default();
    info.lines().filter_map(if_read).collect()
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};
    use std::time::{Duration, Instant};

    use super::*;

    /// Runs a program with an open stdin until it is blocked as `exact`, and returns what shows without its system call.
    fn seen_under_yama(argv: &[&str], exact: &Blocked) -> Blocked {
        let mut command = Command::new(argv[0]);
        let mut child = command.args(&argv[1..]).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let (process, began) = (Process::new(child.id().cast_signed()).unwrap(), Instant::now());
        let (thread, mut seen) = (process.task_main_thread().unwrap(), None);
        while seen.is_none() && began.elapsed() < Duration::from_secs(60) {
            std::thread::sleep(Duration::from_millis(10));
            let open: Vec<_> = process.fd().unwrap().flatten().collect();
            if Blocked::of(&process, &thread, &open) == *exact {
                seen = Some(Blocked::in_kernel_function(&process, &thread, &open));
            }
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        seen.unwrap_or_else(|| panic!("{argv:?} was never blocked as {exact:?}"))
    }

    #[test]
    fn each_kind_of_wait_is_told_apart_with_and_without_the_right_to_trace() {
        let poll = |has_timeout| Blocked::Poll { readable: vec![0], has_timeout };
        assert_eq!(seen_under_yama(&["cat"], &Blocked::Read(0)), Blocked::Read(0));
        assert_eq!(seen_under_yama(&["sleep", "600"], &Blocked::Sleep), Blocked::Sleep);
        for (code, exact, hidden) in [
            ("select([0], [], [])", poll(false), Blocked::HiddenPoll),
            ("select([0], [], [], 600)", poll(true), Blocked::HiddenPoll),
            ("p = poll(); p.register(0, POLLIN); p.register(1, POLLPRI); p.poll()", poll(false), Blocked::HiddenPoll),
            ("p = epoll(); p.register(0, EPOLLIN); p.poll()", poll(false), poll(true)),
        ] {
            assert_eq!(seen_under_yama(&["python3", "-c", &format!("from select import *; {code}")], &exact), hidden);
        }
    }
}
