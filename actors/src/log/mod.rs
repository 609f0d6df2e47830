//! A task's log: writing it within budgets, and reading it for a model.

mod budget;
mod clean;
mod excerpt;
mod files;
mod kept;
mod masked;
mod numbered;
mod reader;
mod screen;
mod terminal;
mod view;
#[cfg(test)]
mod view_tests;
mod writer;

pub use budget::{Account, Full, Ledger};
pub use clean::{clean_text, cleaned, whole_characters, whole_sequences};
pub use files::{check_keep_tail, create};
pub use kept::KeptFile;
pub use masked::Masking;
pub use numbered::Place;
pub use reader::{Excerpt, LogFile};
#[cfg(any(test, feature = "fuzz"))]
pub use terminal::moves_cursor;
pub use view::{Grep, Output, Part, Redact, View, Window};
pub use writer::{Allowance, LogWriter, Pumped, Unshared, extent_at, fault, vanished};
