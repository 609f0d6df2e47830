//! Every query of the store, in one file for each subject.

mod events;
mod history;
mod inbox;
mod sessions;
mod tasks;

pub use events::Published;
pub use history::{FinalKey, FinalTask, Selection};
pub(super) use inbox::NOTICE_IS_FREE;
pub use inbox::{Earlier, Series, Waiting};
pub use tasks::Unfinished;
