//! The keeper: one small process for each task. It is the parent of all the task's processes, and supervises them by
//! itself while there is no supervisor.
//!
//! All here but `protocol` and `files` runs in the fork server or in a keeper, with no async runtime.

mod detached;
mod entry;
mod event_loop;
pub mod files;
mod limits;
mod link;
mod mirror;
pub mod protocol;
mod running_command;
mod setup;
mod tree;

pub use entry::{FLAG, is_in_use, use_keeper};
