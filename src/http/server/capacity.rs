//! How many more connections a listener has room for.
//!
//! The last of the room is reserved for short calls, so that no number of waits can keep a stop out.

use std::fs::File;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use taskward::{Error, ErrorCode};
use tokio::sync::watch;

/// One in this many connections is reserved.
const RESERVED_SHARE: u64 = 8;
const SPARE_DESCRIPTORS: usize = 12;
const RESERVED_SPARES: usize = 4;

/// What one more connection may be used for, or why it may not.
pub enum Room {
    AnyCall,
    ShortCall(Error),
    None(Error),
}

#[derive(Clone)]
pub struct Capacity {
    limit: u64,
    open: watch::Sender<u64>,
    /// Descriptors held back, so that a daemon with none left can still accept a connection.
    spares: Arc<Mutex<Vec<File>>>,
}

/// Counts as an open connection until it is dropped.
pub struct Slot(Capacity);

impl Capacity {
    pub fn new(limit: u64) -> Self {
        let capacity = Self { limit, open: watch::Sender::new(0), spares: Arc::default() };
        capacity.refill_spares();
        capacity
    }

    /// The room for a connection that has just been accepted.
    pub fn room(&self) -> Room {
        let (open, limit, spares) = (*self.open.borrow(), self.limit, self.spares().len());
        let overloaded = |why: &str| ErrorCode::Overloaded.with(format!("the daemon {why}"));
        let no_descriptor = || overloaded("has no file descriptor left; end some waits or tasks, or raise its limit");
        if open >= limit {
            Room::None(overloaded(&format!("has {limit} connections, which is its limit; try again")))
        } else if spares == 0 {
            Room::None(no_descriptor())
        } else if open >= limit - limit / RESERVED_SHARE {
            let advice = "end some waits, or raise its limit on open files";
            Room::ShortCall(overloaded(&format!(
                "has {open} connections, and keeps the rest for calls that do not wait; {advice}"
            )))
        } else if spares <= RESERVED_SPARES {
            Room::ShortCall(no_descriptor())
        } else {
            Room::AnyCall
        }
    }

    pub fn take_slot(&self) -> Slot {
        self.open.send_modify(|open| *open += 1);
        Slot(self.clone())
    }

    pub async fn one_closed(&self) {
        let before = *self.open.borrow();
        let _ = self.open.subscribe().wait_for(|open| *open < before).await;
    }

    pub async fn all_closed(&self) {
        let _ = self.open.subscribe().wait_for(|open| *open == 0).await;
    }

    /// Frees one descriptor. False if there is none to free.
    pub fn release_spare(&self) -> bool {
        self.spares().pop().is_some()
    }

    pub fn refill_spares(&self) {
        let mut spares = self.spares();
        let missing = spares.len()..SPARE_DESCRIPTORS;
        spares.extend(missing.map_while(|_| File::open("/dev/null").ok()));
    }

    fn spares(&self) -> MutexGuard<'_, Vec<File>> {
        self.spares.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.refill_spares();
        self.0.open.send_modify(|open| *open -= 1);
    }
}
