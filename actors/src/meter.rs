//! Keeps a task's feed and its session's account in step with its logs.

use crate::feed::Feed;
use crate::log::{self, Account, Allowance, Full};
use crate::model::{Extent, Stream, Task};

/// A task's handle on the shared budgets.
#[derive(Clone)]
pub struct Meter {
    pub account: Account,
    pub feed: Feed,
    pub output_bytes: metrics::Counter,
}

impl Meter {
    /// Counts what was logged and dropped while no supervisor was looking.
    pub fn catch_up(&self, task: &Task) {
        task.logs().for_each(|(stream, path, _)| self.settle(stream, log::extent_at(path, task.overflow)));
    }
}

impl Allowance for Meter {
    fn has_room(&self) -> bool {
        self.account.has_room()
    }

    fn take(&self, wanted: u64) -> Result<u64, Full> {
        self.account.take(wanted)
    }

    fn spend(&self, stream: Stream, granted: u64, written: u64) {
        if written < granted {
            self.account.refund(granted - written);
        }
        self.output_bytes.increment(written);
        self.feed.change(|progress| {
            let known = progress.extent(stream);
            progress.set_extent(stream, Extent { bytes: known.bytes + written, ..known });
        });
    }

    /// Neither end moves back, so that a log that was cut short behind the supervisor's back is noticed.
    fn settle(&self, stream: Stream, found: Extent) {
        self.feed.change(|progress| {
            let known = progress.extent(stream);
            let now = Extent {
                first_offset: known.first_offset.max(found.first_offset),
                bytes: known.bytes.max(found.bytes),
            };
            match now.kept().checked_sub(known.kept()) {
                Some(more) => self.account.charge(more),
                None => self.account.refund(known.kept() - now.kept()),
            }
            progress.set_extent(stream, now);
        });
    }
}
