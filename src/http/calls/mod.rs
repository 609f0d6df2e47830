//! The handlers. Each takes a [`Call`](super::call::Call), whose types say what it accepts.

pub mod daemon;
pub mod events;
#[cfg(feature = "fleet")]
pub mod fleet;
pub mod fusion;
pub mod logs;
pub mod notices;
pub mod sessions;
pub mod start;
pub mod tasks;
