//! The store: SQLite on a thread of its own, which also holds the folder's lock. Calls run in the order they were made.

mod cleanup;
mod events;
mod inbox;
mod open;
mod sessions;
mod sql;
mod tasks;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;

pub use cleanup::Victim;
pub use events::Published;
pub use inbox::{Notice, Waiting};
pub use sql::Db;
pub use tasks::Unfinished;
use tokio::sync::oneshot;

use crate::folder::FolderLock;
use crate::job::panic_message;
use crate::model::{Error, Result};

enum Call {
    Run(Box<dyn FnOnce(&Db) + Send>),
    Close(oneshot::Sender<()>),
}

#[derive(Clone)]
pub struct Store(mpsc::Sender<Call>);

impl Store {
    pub async fn open(lock: FolderLock) -> Result<Self> {
        let (calls, inbox) = mpsc::channel();
        let (opened, outcome) = oneshot::channel();
        let serve = move || match open::open(&lock.folder) {
            Ok(db) => {
                let _ = opened.send(Ok(()));
                let closer = inbox.into_iter().find_map(|call| match call {
                    Call::Run(work) => {
                        work(&db);
                        None
                    }
                    Call::Close(closer) => Some(closer),
                });
                drop((db, lock, closer));
            }
            Err(error) => {
                drop(lock);
                let _ = opened.send(Err(error));
            }
        };
        let thread = std::thread::Builder::new().name("taskward-store".into()).spawn(serve);
        thread.map_err(|error| Error::storage("start the store's thread", error))?;
        outcome.await.unwrap_or_else(|_| Err(Error::storage("open the store", "its thread failed")))?;
        Ok(Self(calls))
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
        self.call("write to the store", |db: &Db| db.transaction(work))
    }

    fn call<T, F>(&self, doing: &'static str, work: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Db) -> rusqlite::Result<T> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        let _ = self.0.send(Call::Run(Box::new(move |db| {
            let result = match catch_unwind(AssertUnwindSafe(|| work(db))) {
                Ok(result) => result.map_err(|error| Error::storage(doing, error)),
                Err(panic) => Err(Error::storage(doing, panic_message(&*panic))),
            };
            let _ = reply.send(result.inspect_err(|error| tracing::warn!("{error}")));
        })));
        async { answer.await.unwrap_or_else(|_| Err(Error::shut_down())) }
    }

    /// Returns once the folder is free for another supervisor.
    pub async fn close(&self) {
        let (closer, closed) = oneshot::channel();
        let _ = self.0.send(Call::Close(closer));
        let _ = closed.await;
    }
}
