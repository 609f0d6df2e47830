//! Telling that a task waits for input, once, and noting what each session has been shown.

use super::message::Shown;
use super::state::TaskState;
use crate::job::{Reply, answer};
use crate::log::{Excerpt, LogFile};
use crate::model::{Event, EventKind, LogOffsets, NeedsInput, PromptRecord, Record, Result};

/// Enough to show the question or the menu above a prompt.
const CONTEXT_CHARS: u32 = 1000;
/// How many sessions one task remembers. A forgotten one is shown some output again.
const MAX_SESSIONS_SHOWN: usize = 16;

impl TaskState {
    pub async fn begin_wait_for_input(&mut self, need: NeedsInput) {
        let mut record = (*self.record()).clone();
        record.task = self.feed().now().measure(record.task);
        record.task.needs_input = Some(need.clone());
        let redactor = self.context.redactor_for(&record.task).await;
        let Excerpt { text, cut } =
            LogFile::excerpt_of(&record.task, record.config.notice_chars.min(CONTEXT_CHARS), &redactor).await;
        let event =
            Event { output: Some(text), output_cut: cut, ..Event::about(EventKind::TaskNeedsInput, &record.task) };
        if self.tell_prompt(record, event).await.is_err() {
            self.change_in_memory(|record| (record.task.needs_input, record.prompt.is_unread) = (Some(need), true));
        }
    }

    /// Stores `record`, and with it `event` unless this prompt is known already.
    pub async fn tell_prompt(&mut self, mut record: Record, event: Event) -> Result<()> {
        let logged = Some(LogOffsets::end_of(&record.task).total());
        if record.prompt.known_at == logged {
            return self.save(|stored| *stored = record).await;
        }
        record.prompt = PromptRecord { known_at: logged, is_unread: true };
        self.save_with_event(record, event).await
    }

    pub async fn end_wait_for_input(&mut self) {
        if self.record().task.needs_input.is_some() || !self.record().prompt.is_unused() {
            self.change_in_memory(|record| (record.task.needs_input, record.prompt) = Default::default());
            self.withdraw_prompt_notice().await;
        }
    }

    /// Replies with how far the session has been shown the output in all.
    pub async fn note_shown(&mut self, Shown { session, through, with_prompt }: Shown, reply: Reply<LogOffsets>) {
        let (before, logged) = (self.record(), LogOffsets::end_of(&self.task()));
        let through = through.merge(logged, u64::min);
        let furthest = through.merge(before.shown.get(&session).copied().unwrap_or_default(), u64::max);
        let knows_prompt = with_prompt && session == before.task.session && through == logged;
        self.change_in_memory(|record| {
            if record.shown.len() >= MAX_SESSIONS_SHOWN {
                record.shown.retain(|name, _| *name == record.task.session);
            }
            record.shown.insert(session, furthest);
            if knows_prompt {
                record.prompt = PromptRecord { known_at: Some(logged.total()), is_unread: false };
            }
        });
        // The caller reads the inbox next, so it waits for this write and for no other.
        if knows_prompt && before.prompt.is_unread {
            self.withdraw_prompt_notice().await;
            return answer(reply, Ok(furthest));
        }
        answer(reply, Ok(furthest));
        if self.record() != before {
            let _ = self.save(|_| {}).await;
        }
    }

    /// If the store refuses, the worst that follows is a notice too many.
    async fn withdraw_prompt_notice(&mut self) {
        let record = (*self.record()).clone();
        let _ = self.commit(record, |db, record| db.withdraw_notices(&record.task.id, EventKind::TaskNeedsInput)).await;
    }
}
