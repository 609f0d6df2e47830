//! The `taskward` program.

mod cli;
mod client;
mod config;
mod conversation;
mod daemon;
mod delivery;
mod fusion;
mod home;
mod hook;
mod http;
mod mcp;

fn main() -> std::process::ExitCode {
    taskward::use_keeper();
    cli::main()
}
