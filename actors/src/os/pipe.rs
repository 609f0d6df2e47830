//! Moving bytes from a pipe to a file without holding them.

use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::pipe::{SpliceFlags, fcntl_getpipe_size, fcntl_setpipe_size, splice};

/// What a new pipe holds.
pub const DEFAULT_CAPACITY: u64 = 64 * 1024;
/// What a pipe holds after [`grow`].
pub const LARGE_CAPACITY: u64 = 1024 * 1024;
/// The kernel's default for `fs.pipe-user-pages-soft`.
const USUAL_USER_PAGES: u64 = 16_384;

/// How many bytes wait in the pipe. Consumes none.
pub fn pending(pipe: BorrowedFd<'_>) -> io::Result<u64> {
    Ok(rustix::io::ioctl_fionread(pipe)?)
}

/// Moves up to `most` bytes to `offset` in the file. They are in the one or the other at every moment.
pub fn move_to_file(pipe: BorrowedFd<'_>, file: &File, mut offset: u64, most: u64) -> io::Result<u64> {
    moved(|| splice(pipe, None, file, Some(&mut offset), most.try_into().unwrap_or(usize::MAX), SpliceFlags::NONBLOCK))
}

/// Throws away what waits in the pipe. Returns how much that was.
pub fn discard(pipe: BorrowedFd<'_>) -> io::Result<u64> {
    let null = File::options().write(true).open("/dev/null")?;
    moved(|| splice(pipe, None, &null, None, 1 << 20, SpliceFlags::NONBLOCK))
}

/// Enlarges a busy pipe. The system may refuse, as pipe buffers count against a limit for each user.
pub fn grow(pipe: BorrowedFd<'_>) -> bool {
    fcntl_setpipe_size(pipe, LARGE_CAPACITY as usize).is_ok()
}

/// Takes an enlarged pipe back to the default capacity. Returns false if it holds too much for that now.
pub fn shrink(pipe: BorrowedFd<'_>) -> bool {
    let default = DEFAULT_CAPACITY as usize;
    !fcntl_getpipe_size(pipe).is_ok_and(|capacity| capacity > default) || fcntl_setpipe_size(pipe, default).is_ok()
}

/// The total capacity, in bytes, that one user's pipes may have before the kernel makes that user's new pipes tiny.
pub fn user_limit() -> u64 {
    let setting = std::fs::read_to_string("/proc/sys/fs/pipe-user-pages-soft").unwrap_or_default();
    setting.trim().parse().ok().filter(|&pages| pages > 0).unwrap_or(USUAL_USER_PAGES) * procfs::page_size()
}

/// Zero means that the pipe is empty, and a caller may take that for the end of the output.
fn moved(splice: impl FnMut() -> rustix::io::Result<usize>) -> io::Result<u64> {
    match retry_on_intr(splice) {
        Ok(moved) => Ok(moved as u64),
        Err(Errno::AGAIN) => Ok(0),
        Err(error) => Err(error.into()),
    }
}

/// Whether the pipe has bytes, or gets some within a millisecond.
pub fn has_more_soon(pipe: BorrowedFd<'_>) -> bool {
    let mut watched = [PollFd::new(&pipe, PollFlags::IN)];
    let moment = Timespec { tv_sec: 0, tv_nsec: 1_000_000 };
    poll(&mut watched, Some(&moment)).is_ok() && watched[0].revents().contains(PollFlags::IN)
}

/// Whether this write end has no reader left.
pub fn is_broken(pipe: BorrowedFd<'_>) -> bool {
    let mut watched = [PollFd::new(&pipe, PollFlags::empty())];
    poll(&mut watched, Some(&Timespec::default())).is_ok() && watched[0].revents().contains(PollFlags::ERR)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_does_not_make_a_full_pipe_seem_empty() {
        let mut answers = [Err(Errno::INTR), Ok(7), Err(Errno::AGAIN)].into_iter();
        let mut next = || moved(|| answers.next().unwrap()).unwrap();
        assert_eq!([next(), next()], [7, 0]);
    }
}
