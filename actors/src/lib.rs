//! The runtime behind the `taskward` crate, which is the API. Nothing here is stable by this path.
//!
//! Imports point one way. The handle (`supervisor`) uses the actors (`root`, `registry`, `task`, `janitor`, `delivery`).
//! Those use what they own (`attempt`, `launcher`, `log`, `matching`, `store`) and the pure logic (`life`, `scheduler`).
//! All of them use the plain types in `model`.

mod attempt;
mod builder;
mod command;
mod context;
mod coordinator;
mod crash;
mod delivery;
mod diagnosis;
mod feed;
#[doc(hidden)]
pub mod folder;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzz;
mod input;
mod inspection;
mod janitor;
mod job;
mod json_lines;
mod keeper;
mod keyed_locks;
mod launcher;
mod life;
mod limit_watch;
mod log;
mod matching;
mod membership;
mod meter;
mod metrics;
mod model;
#[doc(hidden)]
pub mod os;
#[doc(hidden)]
pub mod pool;
mod redact;
mod registry;
mod root;
mod scheduler;
mod store;
mod supervisor;
mod task;

/// All that the `taskward` crate exports.
pub mod api {
    pub use async_trait::async_trait;
    pub use bytes::Bytes;

    pub use crate::builder::Builder;
    pub use crate::coordinator::{Conclusion, Coordination, Coordinator};
    pub use crate::delivery::{
        Claim, Delivery, DeliveryError, DeliveryState, DeliveryStatus, DeliveryTrial, Destination, Gates, Notices,
        Subscription,
    };
    pub use crate::keeper::use_keeper;
    pub use crate::launcher::{Launched, Launcher, Process, Reporter};
    pub use crate::life::process::Exit;
    pub use crate::log::{Grep, Output, View};
    pub use crate::model::{
        Attempt, BlockedBy, BlockedKind, CauseKind, Containment, ErrorExcerpt, NeedsInput, Restart, RestartOn,
        SoftLimit,
    };
    pub use crate::model::{
        CleanFilter, Error, ErrorCode, Event, EventKind, Launch, Leftovers, Limits, ListQuery, OsText, Outcome,
        Overflow, Pty, Request, Result, Session, SessionChange, Signal, Size, Started, Status, Stderr, StderrLog,
        Stdin, Stream, Task, TaskFolder, TaskId, TaskList, Timestamp, Turn, Untold, Usage,
    };
    pub use crate::registry::{Scope, Shutdown};
    pub use crate::supervisor::{Attached, Inbox, LogReader, Supervisor, TaskHandle, Wait};
}

/// What the program shares with the runtime, and does not export.
#[doc(hidden)]
pub mod shared {
    pub use crate::job::blocking;
    pub use crate::log::{clean_text, whole_sequences};
    pub use crate::model::{
        DEFAULT_SESSION, LogOffsets, MAX_INPUT, ProcessId, TASK_ID_VARIABLE, TASK_SESSION_VARIABLE, check_lock_name,
        check_range, check_session_name, is_task_id, present, random_token, text,
    };
    pub use crate::store::non_surviving_tasks;
}
