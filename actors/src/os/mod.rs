//! All that differs between operating systems, and all `unsafe`.
//!
//! Most jobs here have a portable way, which needs only what any Unix has, and a stronger or faster one for Linux.
//! Linux takes the portable way where its own call is refused, and always if `backend` says so. What has no portable
//! way is in `system`, once for each system.

#![allow(unsafe_code)]

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!("Taskward runs on Linux and macOS only");

pub mod activity;
pub mod backend;
pub mod descriptors;
mod entry;
pub mod exec;
pub mod family;
pub mod hole;
pub mod inherited;
pub mod listeners;
pub mod loopback;
pub mod names;
pub mod only_child;
pub mod pipe;
pub mod poller;
pub mod process;
pub mod process_table;
pub mod resources;
#[cfg(target_os = "linux")]
mod sock_diag;
pub mod socket;
pub mod spawn;
#[cfg(target_os = "linux")]
pub mod subreaper;
mod system;
pub mod terminal;
mod waiting_thread;
pub mod watch;

pub use system::is_on_network_file_system;
