//! Work on a path that a user chose, which may hang for ever.

use std::io;

use tokio::sync::oneshot;

/// Starts `work` on a new thread. In the runtime's pool it could use up the threads, and would hold up a shutdown.
///
/// If nobody waits for the result any more, `abandon` gets it.
pub fn on_own_thread<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
    abandon: fn(T),
) -> impl Future<Output = io::Result<T>> {
    let (sender, result) = oneshot::channel();
    let thread = std::thread::Builder::new().spawn(move || {
        if let Err(Ok(unwanted)) = sender.send(work()) {
            abandon(unwanted);
        }
    });
    async move {
        drop(thread?);
        result.await.map_err(|_| io::Error::other("its thread panicked"))?
    }
}
