//! Views of a pooled task's log. Its node takes them, unless it runs a release that cannot.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::Supervisor;
use crate::job::blocking;
use crate::log::{Grep, KeptFile, LogFile, Output, Part, Redact, View, Window};
use crate::model::{Error, ErrorCode, Result, Task};
use crate::pool::Call;

impl Supervisor {
    pub(super) async fn view_on_node(&self, task: Task, view: View) -> Result<Output> {
        let (has_started, wants_masking) = (task.started_at.is_some(), view.redact != Redact::No);
        let output = self.output_on_node(task.clone(), view).await.map_err(|error| name_old_node(&task, error))?;
        let has_text = has_started && output.first_offset < output.bytes;
        match view.part {
            // The first release passes over `redact`.
            Part::Window(window) if wants_masking && !output.redacted && has_text => {
                self.mask_here(&task, view, window).await
            }
            _ => Ok(Output { redacted: wants_masking, ..output }),
        }
    }

    pub(super) async fn grep_on_node(&self, task: Task, grep: Grep) -> Result<Output> {
        if task.started_at.is_none() {
            return Ok(Output { matches: Some(0), matches_left_out: Some(0), ..Output::of(&task) });
        }
        let (answer, _) = self.call_node(&task, Call::Grep(grep)).await.map_err(|error| name_old_node(&task, error))?;
        let output = answer.view.ok_or_else(|| ErrorCode::Conflict.with("the node's answer has no view"))?;
        Ok(Output { status: task.status, ..output })
    }

    /// Copies the bytes that the view reads to their offsets in a nameless sparse file, and takes the view of that.
    async fn mask_here(&self, task: &Task, view: View, window: Window) -> Result<Output> {
        let failed = |error| Error::storage("copy a part of the node's log", error);
        let mut seen = self.read_stream(&task.id, view.stream, 0).await?.task().clone();
        let copy: Arc<File> = blocking(tempfile::tempfile).await.map_err(failed)?.into();
        for range in LogFile::read_by(&seen, window, view.max_bytes) {
            let mut reader = self.read_stream(&task.id, view.stream, range.start).await?;
            let mut expected = range.start;
            while expected < range.end
                && let Some(piece) = reader.next().await?
            {
                let (copy, start) = (copy.clone(), reader.offset() - piece.len() as u64);
                if start > expected {
                    seen.first_offset = seen.first_offset.max(start);
                }
                expected = reader.offset();
                blocking(move || copy.write_all_at(&piece, start)).await.map_err(failed)?;
            }
        }
        let redactor = self.redactor_of_view(task, view).await;
        let take = move || {
            let log = LogFile::of(&seen, KeptFile::copied(copy.try_clone()?, seen.first_offset));
            log.masked(&redactor)?.window(window, view.max_bytes)
        };
        Ok(Output { redacted: true, ..blocking(take).await.map_err(failed)? })
    }
}

fn name_old_node(task: &Task, error: Error) -> Error {
    match &task.node {
        Some(node) if error.message.contains("unknown variant") => ErrorCode::Conflict.with(format!(
            "node {node} runs an older release, which cannot search a log or show its errors, lines or screen; \
             upgrade it, or read the whole log (taskward logs --all)"
        )),
        _ => error,
    }
}
