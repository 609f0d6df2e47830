//! A node's side of the calls that a submitter makes about a pooled task.

use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use bytes::Bytes;

use super::pooled::ROUND;
use super::{Supervisor, Wait};
use crate::model::{Outcome, Result};
use crate::pool::{Answer, Call};

impl Supervisor {
    /// Answers a call about one of this supervisor's own tasks. The bytes are a piece of its log.
    #[doc(hidden)]
    pub async fn answer(&self, id: &str, call: Call) -> Result<(Answer, Bytes)> {
        let wait = |timeout: Duration| Wait { consume: false, ..Wait::at_most(timeout.min(ROUND)) };
        let of = |outcome| Answer { outcome, view: None, next_offset: 0 };
        let bare = |task| of(Outcome::new(task, String::new(), None));
        let answer = match call {
            Call::Look => of(self.wait_with(id, wait(Duration::ZERO)).await?),
            Call::Ready { timeout, pattern, offset, stderr_offset, port, any_port, http } => of(self
                .wait_with(id, Wait { pattern, offset, stderr_offset, port, any_port, http, ..wait(timeout) })
                .await?),
            Call::Output(view) => Answer { view: Some(self.output(id, view).await?), ..bare(self.task(id).await?) },
            Call::Grep(grep) => Answer { view: Some(self.grep(id, grep).await?), ..bare(self.task(id).await?) },
            Call::Read { stream, offset, follow } => {
                let mut log = match follow {
                    true => self.follow_stream(id, stream, offset).await?,
                    false => self.read_stream(id, stream, offset).await?,
                };
                let piece = tokio::time::timeout(ROUND, log.next()).await.unwrap_or(Ok(None))?.unwrap_or_default();
                return Ok((Answer { next_offset: log.offset(), ..bare(self.task(id).await?) }, piece));
            }
            Call::Extend(timeout_secs) => bare(self.extend(id, timeout_secs).await?),
            Call::Signal(signal) => bare(self.signal(id, signal).await?),
            Call::Input { text, close } => bare(self.input(id, text.as_os_str().as_bytes(), close).await?),
            Call::Resize(size) => bare(self.resize(id, size).await?),
        };
        Ok((answer, Bytes::new()))
    }
}
