//! A second pipe, for a flood. A pipe is locked while its bytes are written to a file, and the command would stand
//! still for that long. Moving them to this one first takes no time.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd};

use crate::model::Stream;
use crate::os::pipe;

/// Gives a spill's read end to whoever would log its bytes if this process died, and says whether that worked.
pub type Entrust = Box<dyn Fn(Stream, BorrowedFd<'_>) -> bool + Send>;

pub struct Spill(PipeReader, PipeWriter);

impl Spill {
    /// `None` if the system has no large pipe to spare, or nobody would answer for it.
    pub fn open(stream: Stream, entrust: &Entrust) -> Option<Self> {
        let (reader, writer) = io::pipe().ok()?;
        (pipe::grow(reader.as_fd()) && entrust(stream, reader.as_fd())).then_some(Self(reader, writer))
    }

    /// Moves up to `most` bytes to `end` in the file, and moves `end` on. Unless it fails, it leaves the spill empty.
    pub fn pass(&self, output: BorrowedFd<'_>, file: &File, end: &mut u64, most: u64) -> io::Result<()> {
        let last = *end + pipe::move_to_pipe(output, self.1.as_fd(), most)?;
        crate::crash::point("spilled");
        while *end < last {
            match pipe::move_to_file(self.0.as_fd(), file, *end, last - *end)? {
                0 if pipe::pending(self.0.as_fd())? == 0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                moved => *end += moved,
            }
        }
        Ok(())
    }
}
