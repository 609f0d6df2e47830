//! The store: SQLite, reached by message, so that no actor's thread ever waits on it.
//!
//! One thread makes all writes, in the order in which they were asked for. Reads have threads and connections of their
//! own, so they go on while a write waits for a lock or for the disk.

mod checkpoints;
mod open;
mod read;
mod readers;
mod sql;
mod write;
mod writer;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::pin::Pin;
use std::sync::mpsc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

pub use read::{Earlier, FinalKey, FinalTask, Published, Selection, Series, Unfinished, Waiting};
pub use sql::Db;
use tokio::sync::oneshot;
pub use write::Transaction;

use self::readers::Readers;
use self::writer::{Call, OnCommit, Writer};
use crate::folder::{Folder, FolderLock};
use crate::job::panic_message;
use crate::model::{Error, Result, TaskId};

/// How long a write waits for another program's lock. It counts from the call, so queued writes do not wait in turn.
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Store {
    writer: mpsc::Sender<Call>,
    lookups: Readers,
    scans: Readers,
}

/// The result of a call. The call is made whether or not this is awaited.
pub struct Pending<T>(oneshot::Receiver<Result<T>>);

impl<T> Pending<T> {
    /// For a call that turned out to need no write.
    pub fn done(value: T) -> Self {
        let (reply, answer) = oneshot::channel();
        let _ = reply.send(Ok(value));
        Self(answer)
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        Pin::new(&mut self.0).poll(context).map(|answer| answer.unwrap_or_else(|_| Err(Error::shut_down())))
    }
}

impl Store {
    /// The store holds the folder's lock until it is closed.
    pub async fn open(lock: FolderLock) -> Result<Self> {
        let ((writer, calls), (reply, opened)) = (mpsc::channel(), oneshot::channel());
        let own_calls = writer.clone();
        let serve = move || match Writer::open(lock, own_calls) {
            Ok(writer) => {
                if reply.send(Ok((writer.lookups(), writer.scans()))).is_ok() {
                    writer.serve(calls);
                }
            }
            Err(error) => drop(reply.send(Err(error))),
        };
        let thread = std::thread::Builder::new().name("taskward-store".into()).spawn(serve);
        thread.map_err(|error| Error::storage("start the store's thread", error))?;
        let (lookups, scans) =
            opened.await.unwrap_or_else(|_| Err(Error::storage("open the store", "its thread failed")))?;
        Ok(Self { writer, lookups, scans })
    }

    /// Reads a few rows through an index. It sees every write that has been committed.
    pub fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Db) -> rusqlite::Result<T> + Send + 'static,
    ) -> Pending<T> {
        read_on(&self.lookups, work)
    }

    /// Like [`Store::read`], for a query whose cost grows with the history. It never delays a `read`.
    pub fn scan<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Db) -> rusqlite::Result<T> + Send + 'static,
    ) -> Pending<T> {
        read_on(&self.scans, work)
    }

    /// Runs `work` as one transaction.
    pub fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<T> + Send + 'static,
    ) -> Pending<T> {
        self.commit(work, |_| (), OnCommit::ReadersGoOn)
    }

    /// Like [`Store::write`]. `on_commit` runs before any reader can learn of the commit, so it must be quick.
    ///
    /// It is for bringing memory into step, so that a task's status is never behind its events.
    pub fn write_then<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<T> + Send + 'static,
        on_commit: impl FnOnce(&T) + Send + 'static,
    ) -> Pending<T> {
        self.commit(work, on_commit, OnCommit::ReadersWait)
    }

    /// Like [`Store::write_then`], for a write so large that its commit may wait for the disk. Readers go on meanwhile.
    pub fn write_batch_then<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<T> + Send + 'static,
        on_commit: impl FnOnce(&T) + Send + 'static,
    ) -> Pending<T> {
        self.commit(work, on_commit, OnCommit::ReadersGoOn)
    }

    fn commit<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<T> + Send + 'static,
        on_commit: impl FnOnce(&T) + Send + 'static,
        readers: OnCommit,
    ) -> Pending<T> {
        let give_up_at = Instant::now() + LOCK_TIMEOUT;
        self.on_writer("write to the store", move |writer| writer.transaction(give_up_at, work, on_commit, readers))
    }

    /// Passes each event to `listener` from now on, in order, and before any reader can learn of it.
    pub fn on_event(&self, listener: impl Fn(Published) + Send + 'static) {
        let _ = self.writer.send(Call::Run(Box::new(|writer| writer.listen(Box::new(listener)))));
    }

    /// Gives the space of removed rows back to the file system.
    pub fn shrink(&self) -> Pending<()> {
        self.on_writer("shrink the store", Writer::shrink)
    }

    fn on_writer<T: Send + 'static>(
        &self,
        doing: &'static str,
        work: impl FnOnce(&mut Writer) -> rusqlite::Result<T> + Send + 'static,
    ) -> Pending<T> {
        let (reply, answer) = oneshot::channel();
        let call = move |writer: &mut Writer| drop(reply.send(guarded(doing, || work(writer))));
        let _ = self.writer.send(Call::Run(Box::new(call)));
        Pending(answer)
    }

    /// Returns once the folder is free for another supervisor.
    pub async fn close(&self) {
        let (on_close, closed) = oneshot::channel();
        let _ = self.writer.send(Call::Close(on_close));
        let _ = closed.await;
    }
}

/// The unfinished tasks that would end with the supervisor of this folder, which may be another process.
pub fn non_surviving_tasks(folder: &Path) -> Result<Vec<TaskId>> {
    let db = open::for_reading(&Folder::at(folder))?;
    let unfinished = db.unfinished().map_err(|error| Error::storage("read the store", error))?;
    Ok(unfinished.into_iter().filter(|it| !it.record.config.survive).map(|it| it.record.task.id).collect())
}

fn read_on<T: Send + 'static>(
    readers: &Readers,
    work: impl FnOnce(&Db) -> rusqlite::Result<T> + Send + 'static,
) -> Pending<T> {
    let (reply, answer) = oneshot::channel();
    readers.run(move |reader| drop(reply.send(guarded("read the store", || reader.read(work)))));
    Pending(answer)
}

/// A call that fails, or panics, is logged and leaves its thread running.
fn guarded<T>(doing: &str, work: impl FnOnce() -> rusqlite::Result<T>) -> Result<T> {
    let result = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result.map_err(|error| Error::storage(doing, error)),
        Err(panic) => Err(Error::storage(doing, panic_message(&*panic))),
    };
    result.inspect_err(|error| tracing::warn!("{error}"))
}
