//! `taskward mcp`, with the official Python clients and with raw JSON-RPC.

mod chains;
mod channel;
pub mod host;
mod input;
mod lifecycle;
mod notices;
mod official;
mod prompts;
mod results;
mod tools;
mod waits;
