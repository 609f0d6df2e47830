//! Waits that end when a task needs input, and the record of what each session has been shown.

use std::time::Duration;

use super::{Supervisor, Wait};
use crate::model::{LogOffsets, Outcome, Result, Task, check_session_name};
use crate::task::{self, Shown};

impl Supervisor {
    /// Notes that `session` has been shown the task's output up to `through`, and returns how far it has been in all.
    ///
    /// With `with_prompt`, a wait for input at the end of that output raises no notice.
    #[doc(hidden)]
    pub async fn note_shown(
        &self,
        id: &str,
        session: &str,
        through: LogOffsets,
        with_prompt: bool,
    ) -> Result<LogOffsets> {
        check_session_name(session)?;
        let Task { id, session: owner, .. } = self.task(id).await?;
        let shown = Shown { session: session.to_owned(), through, with_prompt };
        let noted = self.ask_task(&id, |reply| task::Message::Shown(shown, reply)).await?;
        let (reader, is_owner) = (session.to_owned(), owner == session);
        let stored = self.context().store.read(move |db| {
            let when_it_ended = db.final_record(&id)?.and_then(|record| record.shown.get(&reader).copied());
            let notice = db.last_read_notice(&id)?.filter(|_| is_owner);
            Ok([when_it_ended, notice.and_then(|event| event.task).as_ref().map(LogOffsets::end_of)])
        });
        let all = stored.await?.into_iter().chain([noted]).flatten();
        Ok(all.fold(LogOffsets::default(), |furthest, next| furthest.merge(next, u64::max)))
    }

    pub(super) async fn wait_or_prompt(&self, id: &str, wait: Wait) -> Result<Outcome> {
        let outcome = tokio::select! {
            biased;
            outcome = self.wait_for_end_or_ready(id, wait.clone()) => outcome?,
            // A last look, as the prompt may be the very line that was waited for.
            () = self.await_unread_prompt(id, wait.consume) => {
                self.wait_for_end_or_ready(id, Wait { timeout: Some(Duration::ZERO), ..wait.clone() }).await?
            }
        };
        // A failure costs only a notice too many.
        if outcome.task.needs_input.is_some() && wait.consume {
            let task = &outcome.task;
            let _ = self.note_shown(&task.id, &wait.reader_of(task), LogOffsets::end_of(task), true).await;
        }
        Ok(outcome)
    }

    /// Never returns if the task ends first. With `will_consume`, the notice is held back for the caller.
    pub(super) async fn await_unread_prompt(&self, id: &str, will_consume: bool) {
        while let Some(mut watcher) = self.find_again(id).await.ok().and_then(|found| found.watcher) {
            if will_consume {
                watcher.announce_reader();
            }
            match watcher.until(|now| now.end.is_some() || now.record.has_unread_prompt()).await {
                Some(now) if now.end.is_none() => return,
                Some(_) => break,
                // The registry was restarted.
                None => {}
            }
        }
        std::future::pending().await
    }
}
