//! A larger pipe for a task that floods its output, for as long as it does.
//!
//! Once a user's pipes pass a limit together, all of that user's new pipes are tiny. So only a share of it is taken.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, LazyLock};

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::os::pipe;

/// Large pipes take at most this fraction of the user's limit.
const SHARE: u64 = 8;

static AVAILABLE: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new((pipe::user_limit() / SHARE / pipe::LARGE_CAPACITY) as usize));

/// Shrinks the pipe again when it is dropped.
pub struct LargePipe {
    pipe: Arc<OwnedFd>,
    _share: SemaphorePermit<'static>,
}

impl LargePipe {
    /// `None` if the share is used up, or the system refuses.
    pub fn grow(pipe: &Arc<OwnedFd>) -> Option<Self> {
        let share = AVAILABLE.try_acquire().ok()?;
        pipe::grow(pipe.as_fd()).then(|| Self { pipe: pipe.clone(), _share: share })
    }
}

impl Drop for LargePipe {
    fn drop(&mut self) {
        pipe::shrink(self.pipe.as_fd());
    }
}
