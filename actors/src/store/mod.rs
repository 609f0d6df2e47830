//! The store: SQLite with a thread of its own, which also holds the folder's lock. Calls run in the order they were made.

mod checkpoints;
mod cleanup;
mod events;
mod inbox;
mod open;
mod sessions;
mod sql;
mod tasks;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};

pub use cleanup::Victim;
pub use events::Published;
pub use inbox::{Notice, Waiting};
pub use sql::Db;
pub use tasks::Unfinished;
use tokio::sync::oneshot;

use self::checkpoints::Checkpoints;
use crate::folder::FolderLock;
use crate::job::panic_message;
use crate::model::{Error, Result};

/// Returns how to answer, which is done once the store is free for the caller's next call.
type Work = Box<dyn FnOnce(&Db) -> Box<dyn FnOnce()> + Send>;

enum Call {
    Run(Work),
    Close(oneshot::Sender<()>),
}

#[derive(Default)]
struct Shared {
    /// `None` once it is closed.
    db: Mutex<Option<Db>>,
    /// The calls that the thread has been sent and has not finished.
    backlog: AtomicU32,
    checkpoints: Mutex<Option<Checkpoints>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shared {
    fn serve(self: Arc<Self>, calls: mpsc::Receiver<Call>, lock: FolderLock) {
        let (db, shared) = (|| locked(&self.db), self.clone());
        let finish = move || drop(locked(&shared.db).as_ref().map(Db::checkpoint));
        *locked(&self.checkpoints) = Some(Checkpoints::start(lock.folder.store(), finish));
        let closer = calls.into_iter().find_map(|call| match call {
            Call::Run(work) => {
                let answer = db().as_ref().map(work);
                self.backlog.fetch_sub(1, Ordering::SeqCst);
                answer.into_iter().for_each(|answer| answer());
                None
            }
            Call::Close(closer) => Some(closer),
        });
        let checkpoints = locked(&self.checkpoints).take();
        drop(checkpoints);
        drop(db().take());
        drop((lock, closer));
    }
}

#[derive(Clone)]
pub struct Store {
    calls: mpsc::Sender<Call>,
    shared: Arc<Shared>,
    is_brief: bool,
}

impl Store {
    pub async fn open(lock: FolderLock) -> Result<Self> {
        let ((calls, inbox), (opened, outcome)) = (mpsc::channel(), oneshot::channel());
        let store = Self { calls, shared: Arc::default(), is_brief: false };
        let shared = store.shared.clone();
        let serve = move || match open::open(&lock.folder) {
            Ok(db) => {
                *locked(&shared.db) = Some(db);
                let _ = opened.send(Ok(()));
                shared.serve(inbox, lock);
            }
            Err(error) => {
                drop(lock);
                let _ = opened.send(Err(error));
            }
        };
        let thread = std::thread::Builder::new().name("taskward-store".into()).spawn(serve);
        thread.map_err(|error| Error::storage("start the store's thread", error))?;
        outcome.await.unwrap_or_else(|_| Err(Error::storage("open the store", "its thread failed")))?;
        Ok(store)
    }

    /// For a call about one task, which takes less time than waking the thread would. If the store is idle, the
    /// caller's own thread makes it.
    pub fn briefly(&self) -> Self {
        Self { is_brief: true, ..self.clone() }
    }

    pub fn read<T, F>(&self, work: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Db) -> rusqlite::Result<T> + Send + 'static,
    {
        self.call("read the store", work)
    }

    /// Runs `work` as one transaction, whether or not the future is awaited.
    pub fn write<T, F>(&self, work: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Db) -> rusqlite::Result<T> + Send + 'static,
    {
        locked(&self.shared.checkpoints).iter_mut().for_each(Checkpoints::count_write);
        self.call("write to the store", |db: &Db| db.transaction(work))
    }

    fn call<T, F>(&self, doing: &'static str, work: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Db) -> rusqlite::Result<T> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        self.dispatch(Box::new(move |db| {
            let result = match catch_unwind(AssertUnwindSafe(|| work(db))) {
                Ok(result) => result.map_err(|error| Error::storage(doing, error)),
                Err(panic) => Err(Error::storage(doing, panic_message(&*panic))),
            };
            Box::new(move || drop(reply.send(result.inspect_err(|error| tracing::warn!("{error}")))))
        }));
        async { answer.await.unwrap_or_else(|_| Err(Error::shut_down())) }
    }

    fn dispatch(&self, work: Work) {
        let is_idle = self.is_brief && self.shared.backlog.load(Ordering::SeqCst) == 0;
        match is_idle.then(|| self.shared.db.try_lock()) {
            Some(Ok(db)) => {
                let answer = db.as_ref().map(work);
                drop(db);
                answer.into_iter().for_each(|answer| answer());
            }
            _ => {
                self.shared.backlog.fetch_add(1, Ordering::SeqCst);
                let _ = self.calls.send(Call::Run(work));
            }
        }
    }

    /// Returns once the folder is free for another supervisor.
    pub async fn close(&self) {
        let (closer, closed) = oneshot::channel();
        let _ = self.calls.send(Call::Close(closer));
        let _ = closed.await;
    }
}
