//! Dropping the output that is not to be logged, so that no writer blocks or dies of SIGPIPE.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::unix::AsyncFd;

use crate::job::persist;
use crate::launcher::{BorrowError, OutputPipe};
use crate::os::{pipe, watch};

/// How long output waits in its pipe before the next try, when no descriptor is free.
pub const NO_DESCRIPTOR_PAUSE: Duration = Duration::from_millis(100);

pub async fn watch_pipe(pipe: &Arc<OwnedFd>) -> AsyncFd<Arc<OwnedFd>> {
    persist("watch a task's output", || async { watch::for_reading(pipe.clone()) }).await
}

/// Returns at the end of the output.
pub async fn discard(output: OutputPipe) {
    match output {
        OutputPipe::Held(pipe) => {
            let watch = watch_pipe(&pipe).await;
            while let Ok(mut ready) = watch.readable().await {
                match pipe::discard(pipe.as_fd()) {
                    Ok(1..) => tokio::task::yield_now().await,
                    _ if ready.ready().is_read_closed() => return,
                    _ => ready.clear_ready(),
                }
            }
        }
        OutputPipe::Lent(output) => {
            while output.wait_for_output().await.is_ok() {
                match output.borrow().await.map(|borrowed| pipe::discard(borrowed.pipe.as_fd())) {
                    Ok(Ok(_)) => {}
                    Err(BorrowError::Ended | BorrowError::KeeperGone) => return,
                    _ => tokio::time::sleep(NO_DESCRIPTOR_PAUSE).await,
                }
            }
        }
    }
}
