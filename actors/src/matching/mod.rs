//! Finding patterns in a task's output, for readiness, for watches and for a reader's search.
//!
//! A search follows the log like any other reader, so a slow pattern never delays the task's output.

mod cost;
mod grep;
mod listing;
mod patterns;
mod scanner;
mod search;
#[cfg(test)]
mod tests;
mod threads;
mod watch;

pub use grep::grep;
pub use listing::Listing;
pub use patterns::Patterns;
pub use search::Search;
pub use watch::{Matches, Watch};
