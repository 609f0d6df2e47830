//! A blocking client of the daemon. It needs no runtime, so that it starts fast, and it prints nothing.

mod api;
mod autostart;
mod backoff;
mod cancel;
mod connection;
mod deadline;
mod environment;
mod events;
mod failure;
#[cfg(feature = "fleet")]
mod fleet;
mod fusion;
mod log;
mod notices;
mod probe;
mod request;
mod response;
mod shutdown;
mod start;
mod upgrade;
mod web_console;

pub use cancel::Canceller;
pub use connection::Client;
pub use deadline::Deadline;
pub use environment::inherit_environment;
pub use failure::{Failure, Result};
pub use log::ViewQuery;
use request::HttpRequest;
use response::Response;
pub use shutdown::shut_down;
pub use start::Attachment;
