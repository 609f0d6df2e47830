//! Making a task's log files.

use std::io;

use crate::folder::{Folder, private_file};
use crate::model::{Error, Result, Size, Task};
use crate::os::hole;

/// Output is dropped in whole blocks, and each of two logs may end in a part of one.
const FEWEST_BLOCKS: u64 = 4;
const USUAL_BLOCK: u64 = 4096;

/// Makes those that are missing.
pub fn create(task: &Task) -> io::Result<()> {
    task.logs().try_for_each(|(_, path, _)| private_file().open(path).map(drop))
}

/// Whether a full log can drop its front by making a hole. Refuses a limit that is too small for that.
pub fn can_keep_tail_with_holes(folder: &Folder, limit: Size) -> Result<bool> {
    let logs = folder.logs();
    let block =
        hole::smallest_in(&logs).map_err(|error| Error::storage(format_args!("write in {}", logs.display()), error))?;
    let least = Size(block.unwrap_or(USUAL_BLOCK) * FEWEST_BLOCKS);
    if limit < least {
        return Err(Error::invalid(format!(
            "overflow: keep_tail needs a task_bytes of at least {least}, not {limit}; raise that, or set `overflow` to `stop`"
        )));
    }
    Ok(block.is_some())
}
