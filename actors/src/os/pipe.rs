//! Moving bytes from a pipe to a file, and the size of pipes.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};

/// What a new pipe holds.
pub const DEFAULT_CAPACITY: u64 = 64 * 1024;
/// What a pipe holds after [`grow`].
pub const LARGE_CAPACITY: u64 = 1024 * 1024;

/// How many bytes wait in the pipe. Consumes none.
pub fn pending(pipe: BorrowedFd<'_>) -> io::Result<u64> {
    Ok(rustix::io::ioctl_fionread(pipe)?)
}

/// Moves up to `most` bytes to `offset` in the file. Returns zero if the pipe is empty.
///
/// With `splice` they are in the one or the other at every moment. Without it, a kill of this process can lose them.
pub fn move_to_file(pipe: BorrowedFd<'_>, file: &File, offset: u64, most: u64) -> io::Result<u64> {
    splice(pipe, file, Some(offset), most)
        .unwrap_or_else(|| read_then(pipe, most, |bytes| file.write_all_at(bytes, offset)))
}

/// Throws away some of what waits in the pipe. Returns how much that was.
pub fn discard(pipe: BorrowedFd<'_>) -> io::Result<u64> {
    let null = File::options().write(true).open("/dev/null")?;
    splice(pipe, &null, None, LARGE_CAPACITY).unwrap_or_else(|| read_then(pipe, u64::MAX, |_| Ok(())))
}

/// Whether [`move_to_file`] is known to use `splice` for a file in `folder`.
pub fn can_splice_into(folder: &Path) -> io::Result<bool> {
    let (file, (reader, writer)) = (tempfile::tempfile_in(folder)?, io::pipe()?);
    rustix::io::write(writer, b"x")?;
    // Any other failure, such as a full disk, comes from a call that exists.
    Ok(splice(reader.as_fd(), &file, Some(0), 1).is_some())
}

/// `None` if the kernel or the file system has no such call.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables, unused_mut))]
fn splice(pipe: BorrowedFd<'_>, file: &File, mut offset: Option<u64>, most: u64) -> Option<io::Result<u64>> {
    #[cfg(target_os = "linux")]
    if !super::backend::is_portable() {
        let (most, flags) = (most.try_into().unwrap_or(usize::MAX), rustix::pipe::SpliceFlags::NONBLOCK);
        return match moved(|| rustix::pipe::splice(pipe, None, file, offset.as_mut(), most, flags)) {
            Err(error) if error == Errno::INVAL || super::backend::is_missing_call(error) => None,
            result => Some(result.map_err(io::Error::from)),
        };
    }
    None
}

// Inlined, its buffer would be paged in by every keeper.
#[inline(never)]
fn read_then(pipe: BorrowedFd<'_>, most: u64, then: impl FnOnce(&[u8]) -> io::Result<()>) -> io::Result<u64> {
    let mut buffer = [0; DEFAULT_CAPACITY as usize];
    let buffer = &mut buffer[..most.min(DEFAULT_CAPACITY) as usize];
    rustix::io::ioctl_fionbio(pipe, true)?;
    let length = moved(|| rustix::io::read(pipe, &mut *buffer))?;
    then(&buffer[..length as usize]).map(|()| length)
}

/// Zero means that the pipe is empty, and a caller may take that for the end of the output.
fn moved(call: impl FnMut() -> rustix::io::Result<usize>) -> rustix::io::Result<u64> {
    match retry_on_intr(call) {
        Err(Errno::AGAIN) => Ok(0),
        result => result.map(|moved| moved as u64),
    }
}

/// Enlarges a busy pipe. Only Linux can, and it may refuse, as pipe buffers count against a limit for each user.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn grow(pipe: BorrowedFd<'_>) -> bool {
    #[cfg(target_os = "linux")]
    if !super::backend::is_portable() {
        return rustix::pipe::fcntl_setpipe_size(pipe, LARGE_CAPACITY as usize).is_ok();
    }
    false
}

/// Takes an enlarged pipe back to the default capacity. Returns false if it holds too much for that now.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn shrink(pipe: BorrowedFd<'_>) -> bool {
    #[cfg(target_os = "linux")]
    if rustix::pipe::fcntl_getpipe_size(pipe).is_ok_and(|capacity| capacity > DEFAULT_CAPACITY as usize) {
        return rustix::pipe::fcntl_setpipe_size(pipe, DEFAULT_CAPACITY as usize).is_ok();
    }
    true
}

/// The total capacity, in bytes, that one user's pipes may have before Linux makes that user's new pipes tiny.
pub fn user_limit() -> u64 {
    const USUAL_PAGES: u64 = 16_384;
    let setting = std::fs::read_to_string("/proc/sys/fs/pipe-user-pages-soft").unwrap_or_default();
    setting.trim().parse().ok().filter(|&pages| pages > 0).unwrap_or(USUAL_PAGES) * rustix::param::page_size() as u64
}

/// Whether the pipe has bytes, or gets some within a millisecond. On macOS its end counts too.
pub fn has_more_soon(pipe: BorrowedFd<'_>) -> bool {
    let mut watched = [PollFd::new(&pipe, PollFlags::IN)];
    let moment = Timespec { tv_sec: 0, tv_nsec: 1_000_000 };
    poll(&mut watched, Some(&moment)).is_ok() && watched[0].revents().contains(PollFlags::IN)
}

/// Whether this write end has no reader left.
pub fn is_broken(pipe: BorrowedFd<'_>) -> bool {
    // macOS reports a hang-up, and only to one who asks for something.
    let (mut watched, broken) = ([PollFd::new(&pipe, PollFlags::OUT)], PollFlags::ERR | PollFlags::HUP);
    poll(&mut watched, Some(&Timespec::default())).is_ok() && watched[0].revents().intersects(broken)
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
