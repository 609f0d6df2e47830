//! A task's life, as state machines with no clock, process or file.

pub mod process;
