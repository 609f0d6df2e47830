//! A task's raw output.

use std::io;
use std::sync::Arc;

use bytes::Bytes;

use super::Supervisor;
use super::node_log::NodeLog;
use crate::feed::{End, Watcher};
use crate::job::blocking;
use crate::log::LogFile;
use crate::model::{Error, ErrorCode, Extent, Result, Stream, Task, check_range};

const CHUNK_BYTES: u64 = 256 * 1024;

impl Supervisor {
    /// The task's raw output from byte `offset`, as far as it is logged now.
    pub async fn read_log(&self, id: &str, offset: u64) -> Result<LogReader> {
        self.read_stream(id, Stream::Stdout, offset).await
    }

    /// The task's raw output from byte `offset`, as it is written, until the task is final.
    pub async fn follow_log(&self, id: &str, offset: u64) -> Result<LogReader> {
        self.follow_stream(id, Stream::Stdout, offset).await
    }

    /// Like [`Supervisor::read_log`], with a choice of log.
    pub async fn read_stream(&self, id: &str, stream: Stream, offset: u64) -> Result<LogReader> {
        LogReader::open(self, self.task(id).await?, stream, offset, None).await
    }

    /// Like [`Supervisor::follow_log`], with a choice of log.
    pub async fn follow_stream(&self, id: &str, stream: Stream, offset: u64) -> Result<LogReader> {
        let found = self.look_up(id, None).await?;
        LogReader::open(self, found.task, stream, offset, found.watcher).await
    }
}

/// A task's raw output, in pieces of at most 256 KiB. It skips what `keep_tail` has dropped.
pub struct LogReader {
    task: Task,
    stream: Stream,
    source: Source,
    offset: u64,
    following: Option<Watcher>,
}

enum Source {
    File(Arc<LogFile>),
    Node(NodeLog),
}

impl LogReader {
    async fn open(
        supervisor: &Supervisor,
        task: Task,
        stream: Stream,
        offset: u64,
        following: Option<Watcher>,
    ) -> Result<Self> {
        if task.pool.is_some() {
            let (log, task) = NodeLog::open(supervisor, task, stream, offset, following.is_some()).await?;
            return Ok(Self {
                offset: offset.max(task.first_offset),
                task,
                stream,
                source: Source::Node(log),
                following,
            });
        }
        let task = task.seen_by(stream)?;
        check_range("offset", offset, 0, task.bytes)?;
        let log = LogFile::open(&task).map_err(|error| unreadable(&task, &error))?;
        Ok(Self {
            offset: offset.max(log.first_offset()),
            task,
            stream,
            source: Source::File(Arc::new(log)),
            following,
        })
    }

    /// The task as it was when the reader was opened. Its `bytes` and `log_path` are those of the log that is read.
    pub fn task(&self) -> &Task {
        &self.task
    }

    /// The offset of the next byte. If a piece moves it by more than its length, bytes before that piece were dropped.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The next piece, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let log = match &self.source {
            Source::File(log) => log.clone(),
            Source::Node(log) => return log.next(&self.task, self.stream, &mut self.offset).await,
        };
        loop {
            let Extent { first_offset, bytes } = self.await_more(&log).await?;
            let start = self.offset.max(first_offset);
            if bytes <= self.offset {
                return Ok(None);
            }
            let (log, end) = (log.clone(), bytes.min(start + CHUNK_BYTES));
            let read = blocking(move || log.read(start, end)).await;
            let (start, piece) = read.map_err(|error| unreadable(&self.task, &error))?;
            self.offset = start + piece.len() as u64;
            if !piece.is_empty() {
                return Ok(Some(piece));
            }
            if start < end {
                return Err(unreadable(&self.task, &io::Error::other("the file has been truncated")));
            }
        }
    }

    async fn await_more(&mut self, log: &LogFile) -> Result<Extent> {
        let Some(progress) = &mut self.following else {
            return Ok(Extent { first_offset: log.first_offset(), bytes: self.task.bytes });
        };
        let now = progress.until(|now| now.extent(self.stream).bytes > self.offset || now.end.is_some()).await;
        let now = now.ok_or_else(Error::shut_down)?;
        let extent = now.extent(self.stream);
        if extent.bytes <= self.offset && matches!(now.end.as_deref(), Some(End::Left(_))) {
            return Err(Error::shut_down());
        }
        Ok(extent)
    }
}

pub(super) fn unreadable(task: &Task, error: &io::Error) -> Error {
    if error.kind() != io::ErrorKind::NotFound {
        return Error::storage(format_args!("read {}", task.log_path.display()), error);
    }
    let how = if task.log_evicted { "was evicted" } else { "has been removed" };
    ErrorCode::Conflict.with(format!("the log of task {} {how}; a wait still returns the last of its output", task.id))
}
