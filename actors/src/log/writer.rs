//! The log writer. Its only state is the file's size, so another process can take over at any moment.

use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::Full;
use crate::model::{Cause, Size, Status};
use crate::os::pipe;

/// Leave to write, beyond the task's own limit.
pub trait Allowance {
    /// Grants at least one of the `wanted` bytes.
    fn take(&self, wanted: u64) -> Result<u64, Full>;
    /// Reports how many of the `granted` bytes were written.
    fn spend(&self, granted: u64, written: u64);
}

/// The allowance of a writer that knows of no shared budget.
pub struct Unshared;

impl Allowance for Unshared {
    fn take(&self, wanted: u64) -> Result<u64, Full> {
        Ok(wanted)
    }

    fn spend(&self, _granted: u64, _written: u64) {}
}

#[derive(Debug, PartialEq)]
pub enum Pumped {
    /// This many bytes were logged. Zero means that the pipe was empty.
    Moved(u64),
    /// Output waits that there is no room for. It is still in the pipe.
    Full(Full),
    Fault(Cause),
}

pub struct LogWriter {
    file: File,
    size: u64,
    limit: Size,
    pipe_grown: bool,
}

impl LogWriter {
    /// Opens an existing log, to write on from its end.
    pub fn open(path: &Path, limit: Size) -> Result<Self, Cause> {
        // Not in append mode, which `splice` refuses.
        let file = File::options().write(true).open(path).map_err(fault)?;
        let size = file.metadata().map_err(fault)?.len();
        Ok(Self { file, size, limit, pipe_grown: false })
    }

    /// Logs up to `most` of the bytes that wait in `output`.
    pub fn pump(&mut self, output: BorrowedFd<'_>, most: u64, allowance: &impl Allowance) -> Pumped {
        self.try_pump(output, most, allowance).unwrap_or_else(|error| Pumped::Fault(fault(error)))
    }

    fn try_pump(&mut self, output: BorrowedFd<'_>, most: u64, allowance: &impl Allowance) -> io::Result<Pumped> {
        let waiting = pipe::pending(output)?.min(most);
        if waiting == 0 {
            return Ok(Pumped::Moved(0));
        }
        let on_disk = self.file.metadata()?;
        if on_disk.nlink() == 0 || on_disk.len() < self.size {
            return Ok(Pumped::Fault(vanished()));
        }
        if waiting >= pipe::DEFAULT_CAPACITY / 2 && !std::mem::replace(&mut self.pipe_grown, true) {
            pipe::grow(output);
        }
        let granted = match self.limit.0.saturating_sub(self.size) {
            0 => Err(Full::Task(self.limit)),
            room => allowance.take(waiting.min(room)),
        };
        let granted = match granted {
            Ok(granted) => granted,
            Err(full) => return Ok(Pumped::Full(full)),
        };
        // After a short write the rest is still in the pipe.
        let moved = pipe::move_to_file(output, &self.file, self.size, granted);
        let written = *moved.as_ref().unwrap_or(&0);
        self.size += written;
        allowance.spend(granted, written);
        moved.map(Pumped::Moved)
    }
}

fn fault(error: io::Error) -> Cause {
    match error.kind() {
        io::ErrorKind::NotFound => vanished(),
        _ => Cause::now(Status::Failed, format!("its log cannot be written: {error}")),
    }
}

pub fn vanished() -> Cause {
    Cause::now(Status::Failed, "its log was removed or truncated while it ran")
}
