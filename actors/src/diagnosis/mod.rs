//! Why a task failed: the passages of its log that best explain it.
//!
//! `scan` reads the log once and keeps the most telling lines, as `rules` classes them. `diagnostic` finds the lines
//! that belong to each, and `select` fills the room with the best. Only `reader` touches a file.

mod diagnostic;
mod line;
mod reader;
mod rules;
mod scan;
mod select;

pub use reader::errors_in;
