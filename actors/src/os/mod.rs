//! All that only Linux has, and all `unsafe`. A port to another system rewrites this module.

#![allow(unsafe_code)]

#[cfg(not(target_os = "linux"))]
compile_error!("Taskward runs on Linux only");

pub mod alarm;
pub mod entry;
pub mod exec;
pub mod family;
pub mod hole;
pub mod loopback;
pub mod names;
pub mod pipe;
pub mod process;
pub mod random;
pub mod socket;
pub mod spawn;
pub mod terminal;
pub mod watch;
