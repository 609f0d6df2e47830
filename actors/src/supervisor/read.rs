use std::io;
use std::sync::Arc;

use bytes::Bytes;

use super::Supervisor;
use crate::job::blocking;
use crate::log::{LogFile, Output, View};
use crate::model::{Error, ErrorCode, Result, Task, check_range};
use crate::task::{End, Watcher};

const CHUNK_BYTES: u64 = 256 * 1024;

impl Supervisor {
    /// A bounded view of the task's output, as clean text. It consumes no notice.
    pub async fn output(&self, id: &str, view: View) -> Result<Output> {
        let task = self.task(id).await?;
        view.check(task.bytes)?;
        blocking(move || LogFile::view(&task, view).map_err(|error| unreadable(&task, &error))).await
    }

    /// The task's raw output from byte `offset`, as far as it is logged now.
    pub async fn read_log(&self, id: &str, offset: u64) -> Result<LogReader> {
        LogReader::open(self.task(id).await?, offset, None)
    }

    /// The task's raw output from byte `offset`, as it is written, until the task is final.
    pub async fn follow_log(&self, id: &str, offset: u64) -> Result<LogReader> {
        let watched = self.watch(id).await?;
        LogReader::open(watched.task, offset, watched.progress)
    }
}

/// A task's raw output, in pieces of at most 256 KiB.
pub struct LogReader {
    task: Task,
    log: Arc<LogFile>,
    offset: u64,
    following: Option<Watcher>,
}

impl LogReader {
    fn open(task: Task, offset: u64, following: Option<Watcher>) -> Result<Self> {
        check_range("offset", offset, 0, task.bytes)?;
        let log = LogFile::open(&task).map_err(|error| unreadable(&task, &error))?;
        Ok(Self { task, log: Arc::new(log), offset, following })
    }

    /// The task as it was when the reader was opened.
    pub fn task(&self) -> &Task {
        &self.task
    }

    /// The next piece, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let logged = match &mut self.following {
            None => self.task.bytes,
            Some(progress) => {
                let now = progress.until(|now| now.bytes > self.offset || now.end.is_some()).await;
                let now = now.ok_or_else(Error::shut_down)?;
                if now.bytes <= self.offset && matches!(now.end.as_deref(), Some(End::Left(_))) {
                    return Err(Error::shut_down());
                }
                now.bytes
            }
        };
        if logged <= self.offset {
            return Ok(None);
        }
        let (log, start) = (self.log.clone(), self.offset);
        let piece = blocking(move || log.read(start, logged.min(start + CHUNK_BYTES))).await;
        let piece = piece.map_err(|error| unreadable(&self.task, &error))?;
        if piece.is_empty() {
            return Err(unreadable(&self.task, &io::Error::other("the file has been truncated")));
        }
        self.offset += piece.len() as u64;
        Ok(Some(piece))
    }
}

fn unreadable(task: &Task, error: &io::Error) -> Error {
    if error.kind() != io::ErrorKind::NotFound {
        return Error::storage(format_args!("read {}", task.log_path.display()), error);
    }
    let how = if task.log_evicted { "was evicted" } else { "has been removed" };
    ErrorCode::Conflict.with(format!("the log of task {} {how}; a wait still returns its end", task.id))
}
