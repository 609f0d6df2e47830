//! All that only Linux has, and all `unsafe`. A port to another system rewrites this module.

#![allow(unsafe_code)]

#[cfg(not(target_os = "linux"))]
compile_error!("Taskward runs on Linux only");

pub mod activity;
pub mod descriptors;
pub mod exec;
pub mod family;
pub mod hole;
pub mod inherited;
pub mod listeners;
pub mod loopback;
pub mod names;
pub mod pipe;
pub mod poller;
pub mod process;
pub mod process_table;
pub mod resources;
pub mod socket;
pub mod spawn;
mod stack;
pub mod terminal;
pub mod watch;
