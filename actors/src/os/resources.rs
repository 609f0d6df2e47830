//! What a task's processes use at this moment.

pub use super::entry::ProcessUse;
use super::system;
pub use super::system::usage as read;
use crate::model::ProcessId;

/// Counts a page that several of the processes share only once. This takes longer than [`read`].
pub fn count_shared_pages_once(processes: &mut [ProcessUse]) {
    if processes.len() > 1 {
        for process in processes {
            // One that has just ended uses nothing. Another user's cannot be read, and keeps its resident size.
            let resident = || Some(read(&[process.id]).first()?.memory_bytes);
            process.memory_bytes = system::own_share_of_memory(process.id.pid).or_else(resident).unwrap_or(0);
        }
    }
}

/// The CPU time of the orphans that a keeper has reaped. Only a subreaper has any.
pub fn reaped_cpu_secs(keeper: ProcessId) -> f64 {
    cfg_select! {
        target_os = "linux" => system::reaped_cpu_secs(keeper),
        _ => {
            let _ = keeper;
            0.0
        }
    }
}
