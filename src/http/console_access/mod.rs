//! Who can reach the web console: its loopback port, and the codes and keys that sign a browser in.

mod credentials;
mod listener;
mod peer;

pub use listener::ConsoleListener;
pub use peer::Peer;
