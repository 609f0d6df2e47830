//! Plain types: what callers send, what they get back, and what is stored.

mod error;
mod event;
mod hints;
mod id;
mod launch;
mod limits;
mod os_text;
mod query;
mod record;
mod request;
mod session;
mod signal;
mod streams;
mod task;
pub mod text;
mod time;
mod watch;

pub use error::{Error, ErrorCode, Result};
pub use event::{Event, EventKind, Turn};
pub(crate) use hints::hints;
pub use id::{TaskId, random_token};
pub use launch::{Launch, TASK_ID_VARIABLE, TASK_SESSION_VARIABLE, base_environment};
pub use limits::check_range;
pub use limits::{Limits, Size};
pub use os_text::OsText;
pub use query::{CleanFilter, ListQuery, TaskList};
pub use record::{Cause, Pane, ProcessId, Record, Terms, Trace};
pub use request::{Leftovers, MAX_NOTICE_CHARS, Request, present};
pub use session::{DEFAULT_SESSION, Session, SessionChange, SessionSettings, check_session_name};
pub use signal::Signal;
pub(crate) use streams::check_input;
pub use streams::{Extent, MAX_INPUT, Overflow, Pty, Stderr, StderrLog, Stdin, Stream};
pub use task::{Outcome, Started, Status, Task, TaskFolder, Usage};
pub use time::Timestamp;
pub use watch::{LinePart, Position, Untold, WatchRecord};
