//! What can be seen of a live task without asking any actor, and the way to sleep until it changes.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::watch;

use crate::model::{Error, Extent, Outcome, Stream, Task};

#[derive(Clone, Default)]
pub struct Progress {
    /// The size of the log. All of it from `first_offset` on is charged to the session.
    pub bytes: u64,
    first_offset: u64,
    stderr: Extent,
    pub stopping: bool,
    /// Of a pooled task: whether its request is in the queue, whether a node has started it, and whether it is silent.
    pub sent: bool,
    pub started: bool,
    pub unreachable: bool,
    /// Why its result has had to wait for the store.
    pub unstored: Option<Error>,
    pub end: Option<Arc<End>>,
}

impl Progress {
    pub fn extent(&self, stream: Stream) -> Extent {
        match stream {
            Stream::Stdout => Extent { first_offset: self.first_offset, bytes: self.bytes },
            Stream::Stderr => self.stderr,
        }
    }

    pub fn set_extent(&mut self, stream: Stream, extent: Extent) {
        match stream {
            Stream::Stdout => Extent { first_offset: self.first_offset, bytes: self.bytes } = extent,
            Stream::Stderr => self.stderr = extent,
        }
    }

    /// Takes the sizes of a pooled task's logs, of which news can come late.
    pub fn grow_to(&mut self, task: &Task) {
        for (stream, _, extent) in task.logs() {
            if extent.bytes >= self.extent(stream).bytes {
                self.set_extent(stream, extent);
            }
        }
    }

    /// Writes the sizes of its logs into `task`.
    pub fn measure(&self, mut task: Task) -> Task {
        (task.first_offset, task.bytes) = (self.first_offset, self.bytes);
        if let Some(second) = &mut task.stderr {
            (second.first_offset, second.bytes) = (self.stderr.first_offset, self.stderr.bytes);
        }
        task.capture_complete &= !task.has_dropped_output();
        task
    }
}

/// The last that this supervisor has to say of a task.
pub enum End {
    /// It is final, and that is stored.
    Final(Outcome),
    /// The supervisor has shut down, and the task goes on.
    Left(Task),
}

#[derive(Clone, Default)]
pub struct Feed(Arc<Shared>);

#[derive(Default)]
struct Shared {
    progress: watch::Sender<Progress>,
    /// Has one more owner for each caller that is about to consume the task's notice.
    readers: Arc<()>,
}

impl Feed {
    pub fn now(&self) -> Progress {
        self.0.progress.borrow().clone()
    }

    pub fn change(&self, change: impl FnOnce(&mut Progress)) {
        self.0.progress.send_modify(change);
    }

    pub fn has_readers(&self) -> bool {
        Arc::strong_count(&self.0.readers) > 1
    }

    pub fn watcher(&self, notice_chars: u32) -> Watcher {
        let readers = Arc::downgrade(&self.0.readers);
        Watcher { progress: self.0.progress.subscribe(), readers, _reading: None, notice_chars }
    }
}

pub struct Watcher {
    progress: watch::Receiver<Progress>,
    readers: Weak<()>,
    _reading: Option<Arc<()>>,
    pub notice_chars: u32,
}

impl Watcher {
    /// While this watcher lives, the task's notice is held back for it, so that no inbox reader tells it a second time.
    pub fn announce_reader(&mut self) {
        self._reading = self.readers.upgrade();
    }

    /// `None` if the registry is gone.
    pub async fn until(&mut self, is_met: impl FnMut(&Progress) -> bool) -> Option<Progress> {
        self.progress.wait_for(is_met).await.ok().map(|progress| progress.clone())
    }

    /// Returns at the first change that this watcher has not seen, or when the registry is gone.
    pub async fn changed(mut self) {
        let _ = self.progress.changed().await;
    }

    /// `None` if time runs out, or the registry is gone.
    pub async fn end_within(&mut self, limit: Option<Duration>) -> Option<Arc<End>> {
        let ended = self.until(|progress| progress.end.is_some());
        match limit {
            Some(limit) => tokio::time::timeout(limit, ended).await.ok()??.end,
            None => ended.await?.end,
        }
    }
}
