//! The thread that writes to the store. It owns the other threads, and the folder's lock.

use std::sync::mpsc;
use std::time::Instant;

use tokio::sync::oneshot;

use super::checkpoints::{self, Checkpoints};
use super::open;
use super::read::Published;
use super::readers::{CommitLock, ReaderThreads, Readers};
use super::sql::Db;
use super::write::Transaction;
use crate::folder::FolderLock;
use crate::model::{Error, Result};

/// Two, so that one slow list does not hold up every other.
const SCAN_THREADS: usize = 2;
/// Rewriting a store holds up other writes, and takes as much memory as the store has data.
const MAX_REWRITE_BYTES: u64 = 64 << 20;

pub enum Call {
    Run(Box<dyn FnOnce(&mut Writer) + Send>),
    /// The sender is dropped once the folder is free.
    Close(oneshot::Sender<()>),
}

/// Whether readers may learn of a commit before memory has been brought into step with it.
#[derive(PartialEq)]
pub enum OnCommit {
    ReadersWait,
    ReadersGoOn,
}

/// The fields are dropped in this order. The last connection to close removes SQLite's side files.
pub struct Writer {
    listener: Box<dyn Fn(Published) + Send>,
    commit_lock: CommitLock,
    checkpoints: Checkpoints,
    lookups: ReaderThreads,
    scans: ReaderThreads,
    db: Db,
    _lock: FolderLock,
}

impl Writer {
    pub fn open(lock: FolderLock, own_calls: mpsc::Sender<Call>) -> Result<Self> {
        let (db, commit_lock) = (open::for_writing(&lock.folder)?, CommitLock::default());
        let start_readers = |count| {
            let connections = (0..count).map(|_| open::for_reading(&lock.folder)).collect::<Result<_>>()?;
            ReaderThreads::start(connections, &commit_lock)
                .map_err(|error| Error::storage("start the store's threads", error))
        };
        let (lookups, scans) = (start_readers(1)?, start_readers(SCAN_THREADS)?);
        let finish_checkpoint = move || {
            let _ = own_calls.send(Call::Run(Box::new(|writer| drop(checkpoints::checkpoint(writer.db.connection())))));
        };
        let checkpoints = Checkpoints::start(lock.folder.store(), finish_checkpoint);
        Ok(Self { listener: Box::new(drop), commit_lock, checkpoints, lookups, scans, db, _lock: lock })
    }

    pub fn lookups(&self) -> Readers {
        self.lookups.readers.clone()
    }

    pub fn scans(&self) -> Readers {
        self.scans.readers.clone()
    }

    pub fn serve(mut self, calls: mpsc::Receiver<Call>) {
        for call in &calls {
            match call {
                Call::Run(work) => work(&mut self),
                Call::Close(on_close) => return drop((self, on_close)),
            }
        }
    }

    pub fn listen(&mut self, listener: Box<dyn Fn(Published) + Send>) {
        self.listener = listener;
    }

    pub fn transaction<T>(
        &mut self,
        give_up_at: Instant,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<T>,
        on_commit: impl FnOnce(&T),
        readers: OnCommit,
    ) -> rusqlite::Result<T> {
        self.checkpoints.count_write();
        self.db.connection().busy_timeout(give_up_at.saturating_duration_since(Instant::now()))?;
        // Immediate, so that any wait for a lock comes here, and not while readers are held back.
        let (open, transaction) = (self.db.begin("BEGIN IMMEDIATE")?, Transaction::new(&self.db));
        let value = work(&transaction)?;
        let events = transaction.into_events();

        let _readers_wait = (readers == OnCommit::ReadersWait || !events.is_empty()).then(|| self.commit_lock.hold());
        open.commit()?;
        on_commit(&value);
        events.into_iter().for_each(&self.listener);
        Ok(value)
    }

    /// A store shrinks by itself at each checkpoint, unless the first release made it. Such a store is rewritten once,
    /// when it is mostly empty.
    pub fn shrink(&mut self) -> rusqlite::Result<()> {
        let pragma = |name| self.db.connection().pragma_query_value(None, name, |row| row.get::<_, u64>(0));
        let (free_pages, page_bytes) = (pragma("freelist_count")?, pragma("page_size")?);
        let used_pages = pragma("page_count")? - free_pages;
        if pragma("auto_vacuum")? == 0 && free_pages > used_pages && used_pages * page_bytes <= MAX_REWRITE_BYTES {
            self.db.connection().execute_batch("PRAGMA auto_vacuum = FULL; VACUUM")?;
        }
        self.checkpoints.request();
        Ok(())
    }
}
