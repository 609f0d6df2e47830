use std::io;

use anyhow::anyhow;
use serde::Serialize;
use taskward::{Output, Stream, Task};

use super::{Client, Failure, HttpRequest, Result};

/// After this many replies in a row with none of the bytes that are due, the fault is the log's and not a crash.
const MAX_EMPTY_REPLIES: u32 = 6;

/// The query of `GET /v1/tasks/{id}/output`.
#[derive(Clone, Copy, Default, Serialize)]
pub struct ViewQuery<'a> {
    pub stream: Stream,
    pub view: Option<&'a str>,
    pub offset: Option<u64>,
    pub from_line: Option<u64>,
    pub lines: Option<u64>,
    pub pattern: Option<&'a str>,
    pub context: Option<u64>,
    pub max_bytes: Option<u64>,
    pub redact: Option<&'a str>,
}

impl Client {
    pub fn view(&self, id: &str, query: ViewQuery) -> Result<Output> {
        self.call(&HttpRequest::new("GET", &["tasks", id, "output"]).query(query)?)
    }

    /// A view that is masked like results and notices.
    pub fn view_for_model(&self, id: &str, query: ViewQuery) -> Result<Output> {
        match self.view(id, ViewQuery { redact: Some("auto"), ..query }) {
            // A daemon of the first release still runs. It masks no result or notice either.
            Err(Failure::Refused(error)) if error.message.contains("unknown field `redact`") => {
                let mut output = self.view(id, query)?;
                output.text.insert_str(0, "[secrets are not masked until the daemon is restarted]\n");
                Ok(output)
            }
            output => output,
        }
    }

    /// Text for a model from `offset` on, or else the last `lines`, within `max_bytes`.
    pub fn output(
        &self,
        id: &str,
        stream: Stream,
        offset: Option<u64>,
        lines: Option<u64>,
        max_bytes: u64,
    ) -> Result<Output> {
        self.view_for_model(id, ViewQuery { stream, offset, lines, max_bytes: Some(max_bytes), ..ViewQuery::default() })
    }

    /// Gives `sink` the raw log from `offset`: all that `task` shows as logged, or with `follow` all until it is final.
    ///
    /// Each piece comes with its offset. A reply that breaks off is resumed with no repeat, and with no gap but for what
    /// `keep_tail` has dropped. Returns the task as it was last seen.
    pub fn copy_log(
        &self,
        task: Task,
        stream: Stream,
        mut offset: u64,
        follow: bool,
        mut sink: impl FnMut(u64, &[u8]) -> io::Result<()>,
    ) -> Result<Task> {
        let (mut task, mut empty_replies) = (task.seen_by(stream)?, 0);
        self.retry(|| {
            loop {
                let (from, due) = (offset, task.bytes);
                let query = (("follow", follow), ("offset", from), ("stream", stream), ("contiguous", true));
                let copied =
                    self.send(&HttpRequest::new("GET", &["tasks", &task.id, "log"]).query(query)?).and_then(|reply| {
                        offset = reply.offset.unwrap_or(from);
                        reply.each_piece(|piece| {
                            sink(offset, piece).map_err(Failure::Sink)?;
                            offset += piece.len() as u64;
                            Ok(())
                        })
                    });
                if !matches!(copied, Err(Failure::ConnectionLost)) {
                    copied?;
                }
                // A complete body and a broken one end the same way, so only the task's byte count tells them apart.
                if follow && !task.status.is_final() {
                    task = self.task(&task.id)?.seen_by(stream)?;
                }
                if offset >= task.bytes && (task.status.is_final() || !follow) {
                    return Ok(());
                }
                empty_replies = if offset == from && due > from { empty_replies + 1 } else { 0 };
                if empty_replies >= MAX_EMPTY_REPLIES {
                    let (id, path) = (&task.id, task.log_path.display());
                    let message =
                        anyhow!("the log of task {id} breaks off after {offset} of its {due} bytes; check {path}");
                    return Err(message.into());
                }
                // Pause only if nothing arrived. After a gap in the log, go on at once.
                if offset == from {
                    return Err(Failure::ConnectionLost);
                }
            }
        })?;
        Ok(task)
    }
}
