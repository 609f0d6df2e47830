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
pub mod tail_file;
mod terminal;
mod view;
#[cfg(test)]
mod view_tests;
mod writer;

pub use budget::{Account, Full, Ledger};
pub use clean::{clean_text, cleaned, whole_characters, whole_sequences};
pub use files::{can_keep_tail_with_holes, create};
pub use kept::KeptFile;
pub use masked::Masking;
pub use numbered::Place;
pub use reader::{Excerpt, LogFile};
#[cfg(any(test, feature = "fuzz"))]
pub use terminal::moves_cursor;
pub use view::{Grep, Output, Part, Redact, View, Window};
pub use writer::{Allowance, Grant, LogWriter, Pumped, ShedError, Unshared, extent_at, fault, vanished};
