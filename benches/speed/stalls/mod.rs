//! One stuck or slow thing must not delay calls about other tasks.
//!
//! Each row causes one fault, and meanwhile measures the status of unrelated tasks. The tests check how a fault ends.

pub mod fleet;
pub mod launches;
pub mod limits;
pub mod patterns;
mod probe;
pub mod processes;
pub mod storage;
