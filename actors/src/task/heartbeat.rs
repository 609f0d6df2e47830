//! Reporting a running task's new output at a fixed interval.

use std::time::Duration;

use super::message::Message;
use super::state::TaskState;
use crate::job::{self, blocking};
use crate::life::State;
use crate::log::{Excerpt, LogFile};
use crate::model::{Event, EventKind, HeartbeatRecord, LogOffsets, Stream, Task, Timestamp};
use crate::redact::Redactor;

/// With more new output than this, a heartbeat shows the end of the logs as a result does.
const MAX_READ_BYTES: u64 = 256 * 1024;

impl TaskState {
    /// Sets the timer, counting from the last heartbeat, which may have been under an earlier supervisor.
    pub fn schedule_heartbeat(&mut self) {
        let record = self.record();
        let Some(heartbeat) = record.heartbeat.filter(|_| self.heartbeat.is_none()) else { return };
        let since =
            heartbeat.told_at.or(record.task.started_at).map_or(Duration::ZERO, |at| Timestamp::now().since(at));
        // Never at once, as an adoption takes a moment to learn whether the task still runs.
        let left = Duration::from_secs(heartbeat.every_secs).saturating_sub(since).max(Duration::from_secs(1));
        self.heartbeat = Some(job::timer(&self.myself, left, Message::HeartbeatDue));
    }

    pub async fn tell_heartbeat(&mut self) {
        let mut record = (*self.record()).clone();
        let Some(heartbeat) = record.heartbeat else { return };
        let interval = Duration::from_secs(heartbeat.every_secs);
        self.heartbeat = Some(job::timer(&self.myself, interval, Message::HeartbeatDue));
        if *self.life.state() != State::Running {
            return;
        }
        let task = self.task();
        let redactor = self.context.redactor_for(&task).await;
        let Excerpt { text, cut } =
            new_output(&task, heartbeat.told_through, record.config.notice_chars, redactor).await;
        let event = Event { output: Some(text), output_cut: cut, ..Event::about(EventKind::TaskHeartbeat, &task) };
        record.heartbeat =
            Some(HeartbeatRecord { told_at: Some(event.time), told_through: LogOffsets::end_of(&task), ..heartbeat });
        // If the store refuses, the next heartbeat has this output too.
        let _ = self.save_with_event(record, event).await;
    }
}

/// The output after `start`, or the end of it if it has more than `chars` characters.
async fn new_output(task: &Task, start: LogOffsets, chars: u32, redactor: Redactor) -> Excerpt {
    if LogOffsets::end_of(task).total().saturating_sub(start.total()) <= MAX_READ_BYTES {
        let (task, redactor) = (task.clone(), redactor.clone());
        let read = move |(stream, start): (Stream, u64)| {
            let log = task.clone().seen_by(stream).ok()?;
            LogFile::open(&log).and_then(|file| file.text(start, log.bytes, &redactor)).ok()
        };
        let streams = [(Stream::Stdout, start.offset), (Stream::Stderr, start.stderr_offset)];
        let text: String = blocking(move || streams.into_iter().filter_map(read).collect()).await;
        if text.chars().count() <= chars as usize {
            return Excerpt { text, cut: Some(start.total()).filter(|&bytes| bytes > 0) };
        }
    }
    LogFile::excerpt_of(task, chars, &redactor).await
}
