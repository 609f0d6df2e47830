//! The log writer. All its state is in the files, so another process can take over at any moment.

use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::budget::Full;
use crate::folder::Folder;
use crate::model::{Cause, CauseKind, Extent, Overflow, Size, Stream, TaskConfig};
use crate::os::{descriptors, hole, pipe};

/// A full log drops this fraction of itself, so that it need not do so for every write.
const SHED_SHARE: u64 = 8;

/// The byte budgets that a writer shares with other tasks.
pub trait Allowance {
    fn has_room(&self) -> bool;
    /// Grants at least one of the `wanted` bytes.
    fn take(&self, wanted: u64) -> Result<u64, Full>;
    /// Reports how many of the `granted` bytes were written.
    fn spend(&self, stream: Stream, granted: u64, written: u64);
    /// Reports what is left of a log whose front was dropped.
    fn settle(&self, stream: Stream, extent: Extent);
}

/// The allowance of a writer that knows of no shared budget.
pub struct Unshared;

impl Allowance for Unshared {
    fn has_room(&self) -> bool {
        true
    }

    fn take(&self, wanted: u64) -> Result<u64, Full> {
        Ok(wanted)
    }

    fn spend(&self, _stream: Stream, _granted: u64, _written: u64) {}

    fn settle(&self, _stream: Stream, _extent: Extent) {}
}

#[derive(Debug, PartialEq)]
pub enum Pumped {
    /// This many bytes were logged. Zero means that the pipe was empty.
    Moved(u64),
    /// Output waits that there is no room for. It is still in the pipe.
    Full(Full),
    /// The log cannot be opened until a descriptor is free. The output is still in the pipe.
    NoDescriptor,
    Fault(Cause),
}

/// Writes all of one task's logs, within its one limit.
pub struct LogWriter {
    /// In the order of [`Stream`].
    logs: Vec<Log>,
    limit: Size,
    overflow: Overflow,
    /// When it last wrote, or was opened, and how long the logs had been quiet by then.
    quiet: (Instant, Duration),
}

struct Log {
    stream: Stream,
    path: PathBuf,
    /// `None` while the supervisor saves descriptors.
    file: Option<File>,
    extent: Extent,
}

impl Log {
    fn open(&mut self) -> io::Result<&File> {
        // Not in append mode, which `splice` refuses.
        let file = self.file.take().map_or_else(|| File::options().write(true).open(&self.path), Ok)?;
        Ok(self.file.insert(file))
    }
}

/// What is on disk of the log at `path`. Nothing, if it cannot be read.
pub fn extent_at(path: &Path, overflow: Overflow) -> Extent {
    read_extent(path, overflow).unwrap_or_default()
}

fn read_extent(path: &Path, overflow: Overflow) -> io::Result<Extent> {
    let first_offset = if overflow == Overflow::KeepTail { hole::first_data(&File::open(path)?)? } else { 0 };
    Ok(Extent { first_offset, bytes: path.metadata()?.len().max(first_offset) })
}

impl LogWriter {
    /// A writer for a task's existing logs, which goes on from their ends. It opens them when it first needs to.
    pub fn new(folder: &Folder, task: &str, config: &TaskConfig) -> Result<Self, Cause> {
        let find = |&stream: &Stream| {
            let path = folder.log_of(task, stream);
            Ok(Log { stream, extent: read_extent(&path, config.overflow)?, path, file: None })
        };
        let logs: Vec<Log> = config.stderr.streams().iter().map(find).collect::<io::Result<_>>().map_err(fault)?;
        let age = |log: &Log| log.path.metadata().ok()?.modified().ok()?.elapsed().ok();
        let quiet = (Instant::now(), logs.iter().map(age).min().flatten().unwrap_or_default());
        Ok(Self { logs, limit: config.task_bytes, overflow: config.overflow, quiet })
    }

    pub fn open_files(&mut self) -> io::Result<()> {
        self.logs.iter_mut().try_for_each(|log| log.open().map(drop))
    }

    pub fn close_files(&mut self) {
        self.logs.iter_mut().for_each(|log| log.file = None);
    }

    /// How much longer a task that began at `began` may stay quiet. Output that still waits in a pipe counts as new.
    pub fn time_until_idle<'a>(
        &self,
        limit: Duration,
        began: Instant,
        mut outputs: impl Iterator<Item = BorrowedFd<'a>>,
    ) -> Duration {
        if outputs.any(|output| pipe::pending(output).is_ok_and(|waiting| waiting > 0)) {
            return limit;
        }
        limit.saturating_sub((self.quiet.0.elapsed() + self.quiet.1).min(began.elapsed()))
    }

    /// Logs up to `most` of the bytes that wait in `output`.
    pub fn pump(&mut self, stream: Stream, output: BorrowedFd<'_>, most: u64, allowance: &impl Allowance) -> Pumped {
        self.try_pump(stream, output, most, allowance).unwrap_or_else(|error| {
            if descriptors::ran_out(&error) { Pumped::NoDescriptor } else { Pumped::Fault(fault(error)) }
        })
    }

    fn try_pump(
        &mut self,
        stream: Stream,
        output: BorrowedFd<'_>,
        most: u64,
        allowance: &impl Allowance,
    ) -> io::Result<Pumped> {
        let waiting = pipe::pending(output)?.min(most);
        if waiting == 0 {
            return Ok(Pumped::Moved(0));
        }
        self.open_files()?;
        let room = self.room();
        let log = &mut self.logs[stream as usize];
        let on_disk = log.open()?.metadata()?;
        if on_disk.nlink() == 0 || on_disk.len() < log.extent.bytes {
            return Ok(Pumped::Fault(vanished()));
        }
        let granted = match if room == 0 { Err(Full::Task(self.limit)) } else { allowance.take(waiting.min(room)) } {
            Ok(granted) => granted,
            Err(full) => return Ok(Pumped::Full(full)),
        };
        let end = log.extent.bytes;
        // After a short write the rest is still in the pipe.
        let moved = log.open().and_then(|file| pipe::move_to_file(output, file, end, granted));
        let written = *moved.as_ref().unwrap_or(&0);
        log.extent.bytes += written;
        self.quiet = (Instant::now(), Duration::ZERO);
        allowance.spend(stream, granted, written);
        moved.map(Pumped::Moved)
    }

    fn room(&self) -> u64 {
        self.limit.0.saturating_sub(self.logs.iter().map(|log| log.extent.kept()).sum())
    }

    /// Makes room within a limit that is `full`, by dropping the oldest output, or returns why the log must end here.
    ///
    /// It is dropped from the larger log, so that a busy stdout does not push a few lines of stderr out.
    pub fn shed(&mut self, full: Full, allowance: &impl Allowance) -> Result<(), Cause> {
        // The other stream, or another task, may have made room since.
        if self.room() > 0 && allowance.has_room() {
            return Ok(());
        }
        let largest = self.logs.iter_mut().max_by_key(|log| log.extent.kept());
        let Some(log) = largest.filter(|_| self.overflow == Overflow::KeepTail) else { return Err(full.cause()) };
        let (Extent { first_offset, bytes }, block) =
            (log.extent, log.open().and_then(hole::block_size).map_err(fault)?);
        let end =
            (first_offset + log.extent.kept().div_ceil(SHED_SHARE)).next_multiple_of(block).min(bytes - bytes % block);
        if end <= first_offset {
            return Err(full.cause());
        }
        log.open().and_then(|file| hole::punch(file, first_offset, end)).map_err(fault)?;
        log.extent.first_offset = end;
        allowance.settle(log.stream, log.extent);
        Ok(())
    }
}

/// Why the log ends, after this error in writing it.
pub fn fault(error: io::Error) -> Cause {
    match error.kind() {
        io::ErrorKind::NotFound => vanished(),
        _ => Cause::new(CauseKind::LogFailed, format!("its log cannot be written: {error}")),
    }
}

pub fn vanished() -> Cause {
    Cause::new(CauseKind::LogFailed, "its log was removed or truncated while it ran")
}
