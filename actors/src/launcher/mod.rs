//! How a task's command gets started, watched and stopped.

mod direct;
mod fork_server;
mod handshake;
mod interface;
mod keeper;
mod keeper_handle;
mod keeper_log;
mod link;
mod lister;
mod orphan_sweep;
mod output;
mod own_thread;
mod set;
mod shared_scan;
pub mod tmux;

pub use interface::{LaunchRequests, Launched, Launcher, Process, Reporter};
pub use keeper::{dismiss_keeper, kill_without_keeper};
pub use keeper_log::KeeperLog;
pub use link::wake;
pub use output::{BorrowError, LentOutput, OutputPipe};
pub use set::Launchers;
