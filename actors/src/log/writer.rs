//! The log writer. All its state is in the files, so another process can take over at any moment.

use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::budget::Full;
use super::tail_file;
use crate::folder::Folder;
use crate::model::{Cause, CauseKind, Extent, Overflow, Size, Stream, TaskConfig};
use crate::os::{descriptors, hole, pipe};

/// A full log drops this fraction of itself, so that it need not do so for every write.
const SHED_SHARE: u64 = 8;
/// With no holes the rest is copied. Dropping half copies each byte once at most, on average.
const SHED_SHARE_WITHOUT_HOLES: u64 = 2;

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

/// Why no old output was dropped.
#[derive(Debug, PartialEq)]
pub enum ShedError {
    /// It can be tried again once a descriptor is free.
    NoDescriptor,
    /// The log must end here.
    Final(Cause),
}

impl From<io::Error> for ShedError {
    fn from(error: io::Error) -> Self {
        if descriptors::ran_out(&error) { Self::NoDescriptor } else { Self::Final(fault(error)) }
    }
}

/// Room that has been set aside at the end of a log's file.
#[derive(Debug, Clone, Copy)]
pub struct Grant {
    pub stream: Stream,
    pub position: u64,
    pub bytes: u64,
}

/// Writes all of one task's logs, within its one limit.
pub struct LogWriter {
    /// In the order of [`Stream`].
    logs: Vec<Log>,
    limit: Size,
    overflow: Overflow,
    no_holes: bool,
    /// When it last wrote, or was opened, and how long the logs had been quiet by then.
    quiet: (Instant, Duration),
}

struct Log {
    stream: Stream,
    path: PathBuf,
    /// `None` while the supervisor saves descriptors.
    file: Option<File>,
    extent: Extent,
    /// The offset in the output of the file's first byte.
    base: u64,
}

impl Log {
    fn open(&mut self) -> io::Result<&File> {
        // Not in append mode, which `splice` refuses.
        let file = self.file.take().map_or_else(|| File::options().write(true).open(&self.path), Ok)?;
        Ok(self.file.insert(file))
    }

    /// Drops whole blocks from the front. It drops nothing if less than one is kept.
    fn punch_front(&mut self) -> io::Result<()> {
        let (start, length) = (self.extent.first_offset - self.base, self.extent.bytes - self.base);
        let block = self.open().and_then(hole::block_size)?;
        let end =
            (start + self.extent.kept().div_ceil(SHED_SHARE)).next_multiple_of(block).min(length - length % block);
        if end > start {
            hole::punch(self.open()?, start, end)?;
            self.extent.first_offset = self.base + end;
        }
        Ok(())
    }

    fn copy_tail(&mut self) -> io::Result<()> {
        let new_base = self.extent.first_offset + self.extent.kept() / SHED_SHARE_WITHOUT_HOLES;
        if new_base > self.extent.first_offset {
            self.file = None;
            tail_file::drop_before(&self.path, new_base)?;
            (self.base, self.extent.first_offset) = (new_base, new_base);
        }
        Ok(())
    }
}

/// What is on disk of the log at `path`. Nothing, if it cannot be read.
pub fn extent_at(path: &Path, overflow: Overflow) -> Extent {
    read_extent(path, overflow).unwrap_or_default()
}

fn read_extent(path: &Path, overflow: Overflow) -> io::Result<Extent> {
    if overflow != Overflow::KeepTail {
        return Ok(Extent { first_offset: 0, bytes: path.metadata()?.len() });
    }
    let (file, base) = tail_file::open(path)?;
    let hole = hole::first_data(&file)?;
    Ok(Extent { first_offset: base + hole, bytes: base + file.metadata()?.len().max(hole) })
}

impl LogWriter {
    /// A writer for a task's existing logs, which goes on from their ends. It opens them when it first needs to.
    pub fn new(folder: &Folder, task: &str, config: &TaskConfig) -> Result<Self, Cause> {
        let find = |&stream: &Stream| {
            let path = folder.log_of(task, stream);
            Ok(Log {
                stream,
                extent: read_extent(&path, config.overflow)?,
                base: tail_file::base_of(&path),
                path,
                file: None,
            })
        };
        let logs: Vec<Log> = config.stderr.streams().iter().map(find).collect::<io::Result<_>>().map_err(fault)?;
        let age = |log: &Log| log.path.metadata().ok()?.modified().ok()?.elapsed().ok();
        let quiet = (Instant::now(), logs.iter().map(age).min().flatten().unwrap_or_default());
        Ok(Self { logs, limit: config.task_bytes, overflow: config.overflow, no_holes: config.no_holes, quiet })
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
        let mut pump = || {
            let waiting = pipe::pending(output).map_err(failed)?.min(most);
            let grant = self.reserve(stream, waiting, allowance)?;
            // After a short write the rest is still in the pipe.
            let file = self.logs[stream as usize].open();
            let moved = file.and_then(|file| pipe::move_to_file(output, file, grant.position, grant.bytes));
            let written = self.record(grant, moved.as_ref().ok().copied());
            allowance.spend(stream, grant.bytes, written);
            moved.map(Pumped::Moved).map_err(failed)
        };
        pump().unwrap_or_else(|outcome| outcome)
    }

    /// Takes room for up to `wanted` bytes from the allowance, or says why nothing is to be written.
    pub fn reserve(&mut self, stream: Stream, wanted: u64, allowance: &impl Allowance) -> Result<Grant, Pumped> {
        if wanted == 0 {
            return Err(Pumped::Moved(0));
        }
        self.open_files().map_err(failed)?;
        let room = self.room();
        let log = &mut self.logs[stream as usize];
        let (on_disk, position) = (log.open().and_then(File::metadata).map_err(failed)?, log.extent.bytes - log.base);
        if on_disk.nlink() == 0 || on_disk.len() < position {
            return Err(Pumped::Fault(vanished()));
        }
        let granted = if room == 0 { Err(Full::Task(self.limit)) } else { allowance.take(wanted.min(room)) };
        Ok(Grant { stream, position, bytes: granted.map_err(Pumped::Full)? })
    }

    /// Notes how much of a grant was used, and returns that. If it is not known, the file's length tells.
    pub fn record(&mut self, grant: Grant, written: Option<u64>) -> u64 {
        let log = &mut self.logs[grant.stream as usize];
        let grown = || log.path.metadata().map_or(0, |file| file.len().saturating_sub(grant.position));
        let written = written.unwrap_or_else(grown).min(grant.bytes);
        log.extent.bytes += written;
        self.quiet = (Instant::now(), Duration::ZERO);
        written
    }

    fn room(&self) -> u64 {
        self.limit.0.saturating_sub(self.logs.iter().map(|log| log.extent.kept()).sum())
    }

    /// Makes room within a limit that is `full`, by dropping the oldest output.
    ///
    /// It is dropped from the larger log, so that a busy stdout does not push a few lines of stderr out.
    pub fn shed(&mut self, full: Full, allowance: &impl Allowance) -> Result<(), ShedError> {
        // The other stream, or another task, may have made room since.
        if self.room() > 0 && allowance.has_room() {
            return Ok(());
        }
        let largest = self.logs.iter_mut().max_by_key(|log| log.extent.kept());
        let log = largest.filter(|_| self.overflow == Overflow::KeepTail).ok_or(ShedError::Final(full.cause()))?;
        let before = log.extent.first_offset;
        let punched = if self.no_holes { Err(io::ErrorKind::Unsupported.into()) } else { log.punch_front() };
        match punched {
            // Also for a task that was accepted by a supervisor that could make holes.
            Err(error) if error.kind() == io::ErrorKind::Unsupported => log.copy_tail()?,
            punched => punched?,
        }
        if log.extent.first_offset == before {
            return Err(ShedError::Final(full.cause()));
        }
        allowance.settle(log.stream, log.extent);
        Ok(())
    }
}

fn failed(error: io::Error) -> Pumped {
    if descriptors::ran_out(&error) { Pumped::NoDescriptor } else { Pumped::Fault(fault(error)) }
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
