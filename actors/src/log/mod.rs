//! A task's log: writing it within budgets, and reading it for a model.

mod budget;
mod clean;
mod view;
#[cfg(test)]
mod view_tests;
mod writer;

pub use budget::{Account, Full, Ledger};
pub use clean::{clean_text, whole_characters, whole_sequences};
pub use view::{Excerpt, LogFile, Output, View};
pub use writer::{Allowance, LogWriter, Pumped, Unshared, vanished};
