//! The raw log of a pooled task, fetched from its node one piece at a time, as fast as it is read.

use bytes::Bytes;

use super::Supervisor;
use super::lookup::Found;
use super::pooled::PAUSE;
use crate::model::{ErrorCode, Result, Stream, Task, check_range};
use crate::pool::Call;

pub struct NodeLog {
    supervisor: Supervisor,
    follow: bool,
}

impl NodeLog {
    /// Also returns the task as seen by `stream`, with the log as long as it is now. A follow outwaits a silent node.
    pub async fn open(
        supervisor: &Supervisor,
        task: Task,
        stream: Stream,
        offset: u64,
        follow: bool,
    ) -> Result<(Self, Task)> {
        let log = Self { supervisor: supervisor.clone(), follow };
        // Even for a final task, so that a silent node is an error before the first byte and not a log that breaks off.
        let task = match task.started_at {
            None => task,
            Some(_) => match supervisor.call_node(&task, Call::Look).await {
                Ok((answer, _)) => Task { status: task.status, ..answer.outcome.task },
                Err(error) if follow && error.code == ErrorCode::Unreachable => {
                    return Ok((log, task.seen_by(stream)?));
                }
                Err(error) => return Err(error),
            },
        };
        let task = task.seen_by(stream)?;
        check_range("offset", offset, 0, task.bytes).map(|_| (log, task))
    }

    /// The next piece of the log of `opened`, which moves `offset` to its end.
    pub async fn next(&self, opened: &Task, stream: Stream, offset: &mut u64) -> Result<Option<Bytes>> {
        loop {
            let Found { task, watcher: progress } = self.supervisor.find_again(&opened.id).await?;
            let mut following = progress.filter(|_| self.follow);
            let end = if self.follow { task.clone().seen_by(stream)?.bytes } else { opened.bytes };
            match &mut following {
                None if *offset >= end => return Ok(None),
                Some(progress) if task.started_at.is_none() => {
                    progress.until(|now| now.has_started() || now.end.is_some()).await;
                    continue;
                }
                _ => {}
            }
            let read = Call::Read { stream, offset: *offset, follow: following.is_some() };
            match (self.supervisor.call_node(&task, read).await, following) {
                (Ok((answer, piece)), following) if !piece.is_empty() => {
                    let start = answer.next_offset.saturating_sub(piece.len() as u64);
                    let past_end = if following.is_some() { 0 } else { answer.next_offset.saturating_sub(end) };
                    let piece = piece.slice(..piece.len().saturating_sub(past_end as usize));
                    *offset = start + piece.len() as u64;
                    return Ok(Some(piece).filter(|piece| !piece.is_empty()));
                }
                (Ok(_), None) => return Ok(None),
                (Ok((answer, _)), Some(_)) if !answer.outcome.task.status.is_final() => {}
                (Err(error), None) => return Err(error),
                (Err(error), Some(_)) if error.code != ErrorCode::Unreachable => return Err(error),
                // Its result is on the way, or its node is silent.
                (_, Some(mut progress)) => drop(progress.end_within(Some(PAUSE)).await),
            }
        }
    }
}
