//! Why a task failed: the passages of its log that best explain it.
//!
//! `search` has three pure steps. `scan` reads the log once and keeps the most telling lines, as `rules` classes them.
//! `diagnostic` finds the lines that belong to each, and `select` fills the room with the best.
//!
//! `reader` gives the search a log, and `result` decides what a task's result gets.

mod diagnostic;
mod line;
mod reader;
mod result;
mod rules;
mod scan;
mod search;
mod select;
#[cfg(test)]
mod tests;

pub use reader::errors_between;
pub use result::errors_of;
