//! Tests of the real binary, with real processes and clients. Each area has a module.
//!
//! With `TASKWARD_PORTABLE=1` they all run against the portable back end.

mod cli;
mod clients;
mod config;
mod dashboards;
mod deliveries;
mod doctor;
mod errors;
#[cfg(feature = "fleet")]
mod fleet;
mod fusion;
mod hooks;
mod http;
#[cfg(target_os = "linux")]
mod idle;
mod imports;
mod launchers;
mod mcp;
mod portable;
mod prompts;
mod recovery;
#[cfg(target_os = "linux")]
mod release;
mod sharing;
mod slow_patterns;
#[cfg(target_os = "linux")]
mod strain;
mod streams;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]
mod support;
mod views;
