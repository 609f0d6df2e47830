//! Tests of the real binary, with real processes and clients. Each area has a module.

mod cli;
mod config;
mod http;
mod launchers;
mod recovery;
mod support;
