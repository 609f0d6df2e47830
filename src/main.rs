//! The `taskward` program.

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
mod port;
mod stop_marker;
mod whole_numbers;

fn main() -> std::process::ExitCode {
    taskward::use_keeper();
    cli::main().code().into()
}
