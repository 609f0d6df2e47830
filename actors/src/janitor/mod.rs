//! The janitor: it does all the work that grows with history. That is eviction, retention, `clean`, and closing a session.
//!
//! Long jobs go through its mailbox one batch at a time, so a task that needs room waits for one batch at most. A log that
//! cannot be removed is reported, passed over, and tried again later.

mod actor;
mod message;
mod removal;
mod retention;
mod state;
mod steady_clock;
mod sweeps;

pub use actor::JanitorActor;
pub use message::{JanitorReport, Message};
pub use state::Setup;
