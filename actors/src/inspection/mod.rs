//! Looking at the processes of running tasks: what they use, and which ports they hold. Nothing here changes them.

mod limits;
mod listening;
mod ports;
mod table;
mod usage;

pub use limits::watch_limits;
pub use listening::listening;
pub use ports::{Holder, hint_for_port_in_use, holder_of, own_listeners};
pub use usage::add_usage_and_ports;
