//! The flags for sharing a machine with other tasks.

use taskward::{Request, Size};

use super::heading;

#[derive(clap::Args)]
#[group(id = "sharing")]
pub struct Flags {
    /// Wait until no other task, in any session, holds this lock, and hold it until the task
    /// ends. Any name will do. May be repeated. Not with --no-queue or `--leftovers leave`
    #[arg(long = "lock", value_name = "NAME", conflicts_with = "no_queue")]
    #[arg(help_heading = heading::STARTING, verbatim_doc_comment)]
    locks: Vec<String>,
    /// If the same command is already running or queued in the same folder, in any session,
    /// return that task and start nothing
    #[arg(long, help_heading = heading::STARTING, verbatim_doc_comment)]
    reuse: bool,
    /// Kill the task if its processes together use more memory than this
    /// [default: limits.task_memory, or no limit]
    #[arg(long, value_name = "SIZE", help_heading = heading::LIMITS, verbatim_doc_comment)]
    memory: Option<Size>,
    /// Kill the task if it has more processes than this
    /// [default: limits.task_processes, or no limit]
    #[arg(long, value_name = "COUNT", help_heading = heading::LIMITS, verbatim_doc_comment)]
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
