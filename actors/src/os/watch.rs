//! Sleeping until a descriptor is readable, or a file changes.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Has the async runtime watch a pipe or a process handle. One that is shared stays open when the watch ends.
pub fn for_reading(descriptor: impl Into<Arc<OwnedFd>>) -> io::Result<AsyncFd<Arc<OwnedFd>>> {
    // SAFETY: it stays open, and the same, for as long as any of its owners lives.
    Ok(unsafe { AsyncFd::register_with_interest(descriptor.into(), Interest::READABLE) }?)
}

pub struct FileWatch {
    changes: mpsc::Receiver<()>,
    _watcher: RecommendedWatcher,
}

impl FileWatch {
    /// Watches the files that these paths lead to now.
    pub fn new(paths: &[PathBuf]) -> io::Result<Self> {
        let (sender, changes) = mpsc::sync_channel(1);
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let mut watcher =
            RecommendedWatcher::new(move |_| _ = sender.try_send(()), config).map_err(io::Error::other)?;
        for path in paths {
            watcher.watch(&path.canonicalize()?, RecursiveMode::NonRecursive).map_err(io::Error::other)?;
        }
        Ok(Self { changes, _watcher: watcher })
    }

    /// Returns once a file has been written or removed since the last call.
    pub fn changed(&self) -> io::Result<()> {
        self.changes.recv().map_err(io::Error::other)
    }
}
