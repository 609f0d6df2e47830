//! What the system says of one process.

use crate::model::ProcessId;

/// A line of the process table.
#[derive(Debug, Clone)]
pub struct Entry {
    pub id: ProcessId,
    pub parent: i32,
    pub group: i32,
    pub session: i32,
    pub program: String,
    /// False for a zombie, which runs no code and needs no stopping.
    pub alive: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ProcessUse {
    pub id: ProcessId,
    pub program: String,
    /// On Linux, with that of the children that it has reaped.
    pub cpu_secs: f64,
    pub memory_bytes: u64,
}
