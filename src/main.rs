//! The `taskward` program.

#![cfg_attr(all(static_glibc, not(test)), no_main)]

mod cli;
mod client;
mod config;
mod conversation;
mod daemon;
mod delivery;
#[cfg(feature = "fleet")]
mod fleet;
mod fusion;
mod home;
mod hook;
mod http;
mod input_error;
mod mcp;
mod meter;

fn run() -> u8 {
    taskward::use_keeper();
    cli::main().code()
}

#[cfg(all(static_glibc, not(test)))]
taskward_actors::entry!(run);

#[cfg(any(not(static_glibc), test))]
fn main() -> std::process::ExitCode {
    run().into()
}
