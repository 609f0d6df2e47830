//! Threads that read the store, each with a connection of its own.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{self, JoinHandle};

use super::sql::Db;

/// The writer holds this from just before a commit until it has announced it. Readers take it before they answer.
#[derive(Clone, Default)]
pub struct CommitLock(Arc<Mutex<()>>);

impl CommitLock {
    pub fn hold(&self) -> MutexGuard<'_, ()> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Reader {
    db: Db,
    commit_lock: CommitLock,
}

impl Reader {
    /// All of `work`'s queries see the store as of one moment.
    pub fn read<T>(&self, work: impl FnOnce(&Db) -> rusqlite::Result<T>) -> rusqlite::Result<T> {
        let snapshot = self.db.begin("BEGIN")?;
        let value = work(&self.db)?;
        snapshot.commit()?;
        drop(self.commit_lock.hold());
        Ok(value)
    }
}

/// `None` ends one thread.
type Call = Option<Box<dyn FnOnce(&Reader) + Send>>;

/// The queue of a few threads that take turns.
#[derive(Clone)]
pub struct Readers(mpsc::Sender<Call>);

impl Readers {
    pub fn run(&self, work: impl FnOnce(&Reader) + Send + 'static) {
        let _ = self.0.send(Some(Box::new(work)));
    }
}

/// Ends its threads, and so closes their connections, when it is dropped.
pub struct ReaderThreads {
    pub readers: Readers,
    threads: Vec<JoinHandle<()>>,
}

impl ReaderThreads {
    pub fn start(connections: Vec<Db>, commit_lock: &CommitLock) -> io::Result<Self> {
        let (sender, calls) = mpsc::channel::<Call>();
        let (calls, mut started) = (Arc::new(Mutex::new(calls)), Self { readers: Readers(sender), threads: vec![] });
        for db in connections {
            let (reader, calls) = (Reader { db, commit_lock: commit_lock.clone() }, calls.clone());
            let next_call = move || calls.lock().ok()?.recv().ok()?;
            let serve = move || std::iter::from_fn(next_call).for_each(|work| work(&reader));
            started.threads.push(thread::Builder::new().name("taskward-read".into()).spawn(serve)?);
        }
        Ok(started)
    }
}

impl Drop for ReaderThreads {
    fn drop(&mut self) {
        self.threads.iter().for_each(|_| drop(self.readers.0.send(None)));
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
