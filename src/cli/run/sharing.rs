//! The flags for sharing a machine with other tasks.

use taskward::{Request, Size};

#[derive(clap::Args)]
#[group(id = "sharing")]
pub struct Flags {
    /// Take turns with the tasks of any session that name this lock; may be repeated
    #[arg(long = "lock", value_name = "NAME", conflicts_with = "no_queue")]
    locks: Vec<String>,
    /// If a task of any session runs the same command in the same folder, return that one and start nothing
    #[arg(long)]
    reuse: bool,
    /// Stop it when all its processes together use more memory than this, as in 2GiB
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size>,
    /// Stop it when it has more processes than this
    #[arg(long, value_name = "COUNT")]
    max_processes: Option<u32>,
}

impl Flags {
    pub fn apply(self, request: &mut Request) {
        request.locks = self.locks;
        request.reuse = self.reuse;
        request.memory_bytes = self.memory;
        request.max_processes = self.max_processes;
    }
}
