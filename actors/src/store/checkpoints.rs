//! Moving the write-ahead log into the store's file. That waits for the disk, so it is done beside the store's calls.

use std::path::PathBuf;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use rusqlite::{Connection, OpenFlags, Result};

/// Well below the point at which SQLite makes a checkpoint by itself, within a commit.
const WRITES_BETWEEN: u32 = 256;

pub fn checkpoint(connection: &Connection) -> Result<()> {
    connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))
}

/// Its thread ends when it is dropped.
pub struct Checkpoints {
    writes: u32,
    worker: Option<(mpsc::SyncSender<()>, JoinHandle<()>)>,
}

impl Checkpoints {
    /// `finish` must have the writer make one more checkpoint. The log is reused only after one that no write overlaps.
    pub fn start(store: PathBuf, finish: impl Fn() + Send + 'static) -> Self {
        let (due, turns) = mpsc::sync_channel(1);
        let work = move || {
            for () in turns {
                // The second copies what was written during the first, which leaves little for the writer's.
                let own = Connection::open_with_flags(&store, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE);
                let made = own.and_then(|own| checkpoint(&own).and_then(|()| checkpoint(&own)));
                made.map_or_else(
                    |error| tracing::warn!("cannot make a checkpoint of the store: {error}"),
                    |()| finish(),
                );
            }
        };
        let thread = thread::Builder::new().name("taskward-sync".into()).spawn(work);
        Self { writes: 0, worker: thread.ok().map(|thread| (due, thread)) }
    }

    pub fn count_write(&mut self) {
        self.writes = (self.writes + 1) % WRITES_BETWEEN;
        if self.writes == 0 {
            self.request();
        }
    }

    pub fn request(&self) {
        if let Some((due, _)) = &self.worker {
            let _ = due.try_send(());
        }
    }
}

impl Drop for Checkpoints {
    fn drop(&mut self) {
        if let Some((due, thread)) = self.worker.take() {
            drop(due);
            let _ = thread.join();
        }
    }
}
