//! One run of a task's command on this machine: its launch, its log writer, its timeout and its stop.
//!
//! The task actor owns a [`Runner`] for the length of each attempt. The runner carries out the effects of
//! `life::process`, and reports what the task's own life needs to know.

mod begin;
mod capture;
mod conclusion;
mod discard;
mod handoff;
mod large_pipe;
mod message;
mod prompts;
mod runner;
mod through_keeper;

pub use begin::Begin;
pub use message::{AttemptReport, Message};
pub use runner::{Runner, Setup};
