//! A task's stdin and terminal.
//!
//! The keeper runs the [`InputServer`], so a supervisor's crash gives the command no end of input and no hang-up. For
//! the direct launcher a job runs it. The [`InputClient`] has a socket of its own, apart from the keeper's link, so that
//! no amount of input can delay a stop.

mod buffer;
mod client;
mod cursor;
mod protocol;
mod queries;
mod server;
mod terminal_relay;

pub use client::InputClient;
pub use protocol::{InputRequest, NO_TERMINAL};
pub use server::InputServer;
