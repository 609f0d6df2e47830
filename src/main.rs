//! The `taskward` program.

fn main() {}
