//! What the janitor is asked, and what it reports.

use tokio::time::Instant;

use crate::job::Reply;
use crate::log::Full;
use crate::model::{CleanFilter, Result, TaskId, Timestamp};
use crate::store::{FinalKey, Selection};

pub enum Message {
    /// Evict the oldest logs until this session can write a byte. The reply is the budget that stays full, if one does.
    MakeRoom(String, Reply<Option<Full>>),
    Remove(TaskId, Reply<()>),
    /// Replies with how many tasks were removed.
    Clean(CleanFilter, Reply<u64>),
    /// Remove the logs, notices and settings of a session whose tasks are all final.
    CloseSession(String),
    /// A task or a turn ended at this time, so retention has something to wait for.
    Finished(Instant),

    NextBatch(Box<Sweep>),
    RetentionDue,
    /// Time to try again the logs that could not be removed.
    RetryDue,
}

/// What the janitor tells the registry.
pub enum JanitorReport {
    SessionClosed(String, Result<()>),
    /// These sessions have no tasks and no settings left in the store.
    SessionsUnused(Vec<String>),
}

/// A job that works through a set of final tasks in batches.
pub struct Sweep {
    pub selection: Selection,
    pub purpose: Purpose,
    /// The last task that it has dealt with.
    pub last: Option<FinalKey>,
    pub removed: u64,
}

pub enum Purpose {
    Clean(Reply<u64>),
    CloseSession(String),
    /// Removes what had ended by this time.
    Retention(Timestamp),
}
