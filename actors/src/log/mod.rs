//! A task's log: writing it within budgets, and reading it for a model.

mod budget;
mod clean;
mod excerpt;
mod files;
mod kept;
mod reader;
mod view;
#[cfg(test)]
mod view_tests;
mod writer;

pub use budget::{Account, Full, Ledger};
pub use clean::{clean_text, whole_characters, whole_sequences};
pub use files::{check_keep_tail, create};
pub use kept::KeptFile;
pub use reader::{Excerpt, LogFile};
pub use view::{Output, View};
pub use writer::{Allowance, LogWriter, Pumped, Unshared, extent_at, fault, vanished};
