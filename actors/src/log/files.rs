//! Making a task's log files.

use std::io;

use crate::folder::{Folder, private_file};
use crate::model::{Error, Result, Size, Task};
use crate::os::hole;

/// Output is dropped in whole blocks, and each of two logs may end in a part of one.
const SMALLEST_TAIL: Size = Size(16 * 1024);

/// Makes those that are missing.
pub fn create(task: &Task) -> io::Result<()> {
    task.logs().try_for_each(|(_, path, _)| private_file().open(path).map(drop))
}

/// Refuses a task whose log could not drop its front.
pub fn check_keep_tail(folder: &Folder, limit: Size) -> Result<()> {
    let refuse = |why: String| Err(Error::invalid(format!("overflow: keep_tail {why}, or set `overflow` to `stop`")));
    if limit < SMALLEST_TAIL {
        return refuse(format!("needs a task_bytes of at least {SMALLEST_TAIL}, not {limit}; raise that"));
    }
    let logs = folder.logs();
    match hole::works_in(&logs) {
        Ok(true) => Ok(()),
        Ok(false) => refuse(format!(
            "needs a file system that can punch holes, and that of {} cannot; move it to ext4, XFS, Btrfs or tmpfs",
            logs.display()
        )),
        Err(error) => Err(Error::storage(format_args!("write in {}", logs.display()), error)),
    }
}
