//! Where matching runs. The regex engine cannot be interrupted, so it never runs on an actor's thread.

use std::sync::mpsc;

use tokio::sync::{Semaphore, oneshot};

use super::patterns::Patterns;
use crate::job::{blocking, persist};

/// Limits the processor time that all searches with slow patterns take together.
static SLOW_BATCHES: Semaphore = Semaphore::const_new(2);

/// Runs one batch of a search for `patterns`.
pub async fn run_batch<T: Send + 'static>(patterns: &Patterns, batch: impl FnOnce() -> T + Send + 'static) -> T {
    if patterns.may_be_slow() { on_own_thread(Box::new(batch)).await } else { blocking(batch).await }
}

/// Runs a slow batch outside tokio's blocking pool, which other calls need and which a shutdown waits for.
async fn on_own_thread<T: Send + 'static>(batch: Box<dyn FnOnce() -> T + Send>) -> T {
    // The batch is sent to the thread, since a start that fails drops what it was given.
    let start = || async {
        let (permit, (sender, result)) = (SLOW_BATCHES.acquire().await, oneshot::channel());
        let (give, take) = mpsc::channel::<Box<dyn FnOnce() -> T + Send>>();
        let run = move || {
            let _permit = permit;
            let _ = take.recv().map(|batch| sender.send(batch()));
        };
        std::thread::Builder::new().name("slow-search".into()).spawn(run).map(|_| (give, result))
    };
    let (give, result) = persist("start a thread for a search", start).await;
    let _ = give.send(batch);
    result.await.expect("the search did not panic")
}
