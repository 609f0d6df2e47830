use std::io;

use anyhow::anyhow;
use taskward::Task;

use super::{Call, Client, Failure, Result, persist};

/// After this many replies in a row with none of the bytes that are due, the fault is the log's and not a crash.
const MOST_EMPTY_REPLIES: u32 = 6;

impl Client {
    /// Gives `sink` the raw log from `offset`: all that `task` shows as logged, or with `follow` all until it is final.
    ///
    /// A reply that breaks off is resumed, with no gap and no repeat. Returns the task as it was last seen.
    pub fn copy_log(
        &self,
        mut task: Task,
        mut offset: u64,
        follow: bool,
        mut sink: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<Task> {
        let mut empty_replies = 0;
        persist(|| {
            let (from, due) = (offset, task.bytes);
            let call = Call::new("GET", &["tasks", &task.id, "log"]).query((("follow", follow), ("offset", from)))?;
            let copied = self.send(&call).and_then(|reply| {
                reply.each_piece(|piece| {
                    offset += piece.len() as u64;
                    sink(piece).map_err(Failure::Sink)
                })
            });
            if !matches!(copied, Err(Failure::Lost)) {
                copied?;
            }
            // A whole body and a broken one end alike, so only the task's own count tells them apart.
            if follow && !task.status.is_final() {
                task = self.task(&task.id)?;
            }
            if offset >= task.bytes && (task.status.is_final() || !follow) {
                return Ok(());
            }
            empty_replies = if offset == from && due > from { empty_replies + 1 } else { 0 };
            if empty_replies < MOST_EMPTY_REPLIES {
                return Err(Failure::Lost);
            }
            let (id, path) = (&task.id, task.log_path.display());
            Err(anyhow!("the log of task {id} breaks off after {offset} of its {due} bytes; check {path}").into())
        })?;
        Ok(task)
    }
}
