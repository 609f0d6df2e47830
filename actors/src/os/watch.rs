//! Sleeping until a descriptor is readable, or a file grows.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Has the async runtime watch a pipe or a process handle. One that is shared stays open when the watch ends.
pub fn for_reading(descriptor: impl Into<Arc<OwnedFd>>) -> io::Result<AsyncFd<Arc<OwnedFd>>> {
    // SAFETY: it stays open, and the same, for as long as any of its owners lives.
    Ok(unsafe { AsyncFd::register_with_interest(descriptor.into(), Interest::READABLE) }?)
}

pub struct FileWatch(Inotify);

impl FileWatch {
    pub fn new(paths: &[PathBuf]) -> io::Result<Self> {
        let watch = Inotify::init(InitFlags::IN_CLOEXEC)?;
        paths.iter().try_for_each(|path| watch.add_watch(path, AddWatchFlags::IN_MODIFY).map(drop))?;
        Ok(Self(watch))
    }

    /// Returns once a file has been written since the last call.
    pub fn changed(&self) -> io::Result<()> {
        Ok(self.0.read_events().map(drop)?)
    }
}
