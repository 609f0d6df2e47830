//! Finding patterns in a task's output, for readiness and for watches.
//!
//! A search follows the log like any other reader, so a slow pattern never delays the task's output.

mod cost;
mod patterns;
mod scanner;
mod search;
#[cfg(test)]
mod tests;
mod watch;

pub use patterns::Patterns;
pub use search::Search;
pub use watch::{Matches, Watch};
