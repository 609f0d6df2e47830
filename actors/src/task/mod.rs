//! The task actor: one for each task, from its acceptance to its final status.
//!
//! It runs the state machine in `life`, and owns the task's record, process, log writer, timeout and watch. Its handlers
//! may await the store, which delays only this task.

mod actor;
mod calls;
mod effects;
mod heartbeat;
mod message;
mod prompts;
mod remote;
mod saving;
mod state;
mod watch;

pub use actor::{Setup, TaskActor};
pub use calls::MAX_REUSERS;
pub use message::{Acceptance, Attachment, Message, Repeat, Shown, StartAnswer, TaskRef, TaskReport};
