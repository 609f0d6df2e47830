//! What the processes of a task's session are doing, and which of them wait for its input.

#[cfg(target_os = "linux")]
mod blocked;
mod found;
#[cfg(target_os = "linux")]
mod linux;
mod portable;
mod sessions;

pub use found::{Activity, InputSource, Reader, TerminalMode, Wait};
pub use sessions::Sessions;

use crate::model::ProcessId;

impl Activity {
    /// Looks at `pids`, which were in the session of `command`. It finds nothing once the command has gone.
    pub fn read(command: ProcessId, pids: &[i32], source: InputSource) -> Self {
        #[cfg(target_os = "linux")]
        if !super::backend::is_portable() {
            return linux::read(command, pids, source);
        }
        portable::read(command, pids, source)
    }
}
