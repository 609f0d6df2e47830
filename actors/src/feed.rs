//! What can be seen of an unfinished task without asking its actor, and the way to sleep until that changes.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::watch;

use crate::model::{BlockedBy, BlockedKind, Cause, Error, Extent, Outcome, Record, Status, Stream, Task};

#[derive(Clone)]
pub struct Progress {
    /// The task as it is stored.
    pub record: Arc<Record>,
    /// The size of the log. All of it from `first_offset` on is charged to the session.
    pub bytes: u64,
    first_offset: u64,
    stderr: Extent,
    /// The first stop that was asked for.
    pub stop: Option<Arc<Cause>>,
    /// Whether its present attempt is ending, for any reason.
    pub stopping: bool,
    /// Set while a queued task has been given a slot, or is to end, and its actor has yet to store that.
    pub is_leaving_queue: bool,
    /// Set once it is being handed back, which for a parent comes before that is stored.
    pub is_handed_back: bool,
    /// Of a pooled task: whether its node, or NATS, is silent.
    pub unreachable: bool,
    /// Why its result cannot be stored for now.
    pub store_error: Option<Error>,
    pub end: Option<Arc<End>>,
}

impl Progress {
    /// The task as it is now. Only the scheduler can add what a queued one waits for.
    pub fn task(&self) -> Task {
        let task = &self.record.task;
        let blocked_by = match &task.pool {
            _ if task.restart_at.is_some() => Some(BlockedBy::new(BlockedKind::Backoff, None, [])),
            Some(pool) if task.status == Status::Queued => Some(BlockedBy::new(BlockedKind::Node, Some(pool), [])),
            _ => None,
        };
        self.measure(Task { stopping: self.is_stopping(), unreachable: self.unreachable, blocked_by, ..task.clone() })
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping || self.stop.is_some()
    }

    /// Of a pooled task: whether a node has started it.
    pub fn has_started(&self) -> bool {
        self.record.task.started_at.is_some()
    }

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

    /// Takes the sizes of a pooled task's logs. News of them can come out of order, so they never shrink.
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

/// How a task left this supervisor's care.
pub enum End {
    /// It is final, and that is stored.
    Final(Outcome),
    /// The supervisor has shut down, and the task goes on.
    Left(Task),
    /// Its record or its log could not be created, so its start was refused.
    Refused(Error),
}

/// The writing end, which the registry and the task's actor share.
#[derive(Clone)]
pub struct Feed(Arc<Shared>);

struct Shared {
    progress: watch::Sender<Progress>,
    /// Has one more owner for each caller that is about to consume the task's notice.
    readers: Arc<()>,
    /// Has one more owner for each attached caller.
    attached_callers: Arc<()>,
}

impl Feed {
    pub fn new(record: Record) -> Self {
        let progress = Progress {
            is_handed_back: record.handed_back,
            record: Arc::new(record),
            bytes: 0,
            first_offset: 0,
            stderr: Extent::default(),
            stop: None,
            stopping: false,
            is_leaving_queue: false,
            unreachable: false,
            store_error: None,
            end: None,
        };
        let (readers, attached_callers) = Default::default();
        Self(Arc::new(Shared { progress: watch::Sender::new(progress), readers, attached_callers }))
    }

    pub fn now(&self) -> Progress {
        self.0.progress.borrow().clone()
    }

    pub fn record(&self) -> Arc<Record> {
        self.0.progress.borrow().record.clone()
    }

    pub fn change(&self, change: impl FnOnce(&mut Progress)) {
        self.0.progress.send_modify(change);
    }

    /// Notes a stop, unless there has been one before. Returns the first.
    pub fn note_stop(&self, cause: &Arc<Cause>) -> Arc<Cause> {
        let mut first = cause.clone();
        self.change(|progress| first = progress.stop.get_or_insert_with(|| cause.clone()).clone());
        first
    }

    pub fn has_readers(&self) -> bool {
        Arc::strong_count(&self.0.readers) > 1
    }

    /// Counts an attached caller for as long as the result is held.
    pub fn attach_caller(&self) -> Arc<()> {
        self.0.attached_callers.clone()
    }

    /// Whether its attached callers have all gone before it was handed back, so that nobody knows of it.
    pub fn is_abandoned(&self) -> bool {
        let record = self.record();
        !record.handed_back && record.task.parent.is_none() && Arc::strong_count(&self.0.attached_callers) == 1
    }

    pub fn watcher(&self) -> Watcher {
        Watcher { progress: self.0.progress.subscribe(), readers: Arc::downgrade(&self.0.readers), _reading: None }
    }
}

/// The reading end.
pub struct Watcher {
    progress: watch::Receiver<Progress>,
    readers: Weak<()>,
    _reading: Option<Arc<()>>,
}

impl Watcher {
    pub fn now(&self) -> Progress {
        self.progress.borrow().clone()
    }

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
