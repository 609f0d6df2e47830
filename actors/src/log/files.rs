//! Making a task's log files.

use std::io;

use crate::folder::{Folder, private_file};
use crate::model::{Error, Result, Size, Task};
use crate::os::hole;

/// Output is dropped in whole blocks, and each of two logs may end in a part of one.
const FEWEST_BLOCKS: u64 = 4;

/// Makes those that are missing.
pub fn create(task: &Task) -> io::Result<()> {
    task.logs().try_for_each(|(_, path, _)| private_file().open(path).map(drop))
}

/// Refuses a task whose log could not drop its front.
pub fn check_keep_tail(folder: &Folder, limit: Size) -> Result<()> {
    let refuse = |why: String| Err(Error::invalid(format!("overflow: keep_tail {why}, or set `overflow` to `stop`")));
    let logs = folder.logs();
    match hole::smallest_in(&logs).map(|block| block.map(|block| Size(block * FEWEST_BLOCKS))) {
        Ok(Some(least)) if limit < least => {
            refuse(format!("needs a task_bytes of at least {least}, not {limit}; raise that"))
        }
        Ok(Some(_)) => Ok(()),
        Ok(None) => refuse(format!(
            "needs a file system that can punch holes, and that of {} cannot; move it to ext4, XFS, Btrfs or tmpfs",
            logs.display()
        )),
        Err(error) => Err(Error::storage(format_args!("write in {}", logs.display()), error)),
    }
}
