//! Tests of the real binary, with real processes and clients. Each area has a module.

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
mod idle;
mod imports;
mod launchers;
mod mcp;
mod prompts;
mod recovery;
mod release;
mod sharing;
mod slow_patterns;
mod strain;
mod streams;
mod support;
mod views;
