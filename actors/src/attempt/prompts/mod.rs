//! Noticing that a task waits for input.
//!
//! The system does not report that a process has begun to read. So a task is checked a few times after its output has
//! paused, and then not again until it writes, is sent input, or one of its processes exits.

mod sampling;
mod shown;
mod verdict;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use self::shown::{Layout, Shown, shorten};
use self::verdict::SAMPLE_GAP;
use crate::context::Context;
use crate::feed::{Feed, Progress};
use crate::job::blocking;
use crate::model::{NeedsInput, ProcessId, Stream};
use crate::os::activity::{Activity, InputSource, Reader, Wait};

/// Output has paused when there has been none for this long.
const QUIET: Duration = Duration::from_secs(1);
/// The seconds before each check, from when the output has paused.
const PAUSES: &[u64] = &[0, 1, 2, 4, 8, 8, 8];
/// A longer pause than this is cut short by an exit, which a read may follow.
const SHORT_PAUSE: u64 = 4;
/// Without input, only an editor that was started by mistake can wait. vi gives a warning, and then takes 2 s.
const PAUSES_WITHOUT_INPUT: &[u64] = &[2, 4];
/// How often an exit brings new checks while the task stays silent. A loop around `sleep` must not bring them for ever.
const MOST_EXITS: usize = 4;
const PAUSES_AFTER_EXIT: &[u64] = &[1, 4];

pub struct PromptWatch<F> {
    pub context: Arc<Context>,
    pub feed: Feed,
    pub command: ProcessId,
    pub source: InputSource,
    /// Called with the start of each wait, and with `None` at its end.
    pub report: F,
}

/// A wait that has been reported.
struct Waiting {
    reader: Reader,
    need: NeedsInput,
}

impl Waiting {
    /// Whether the same process still waits, and has asked nothing new. Others may have written meanwhile.
    fn goes_on(&self, reader: &Reader, layout: Layout, need: &NeedsInput) -> bool {
        // Such as `top`, which must not raise an event for each refresh.
        let has_refreshed = reader.wait == Wait::AmongOthers && matches!(layout, Layout::Menu | Layout::FullScreen);
        let is_unchanged = |now: Option<u64>, before| now.is_some() && now == before;
        let was_silent =
            is_unchanged(reader.sleeps, self.reader.sleeps) || is_unchanged(reader.written, self.reader.written);
        reader.process == self.reader.process && (was_silent || has_refreshed || *need == self.need)
    }
}

fn logged(progress: &Progress) -> u64 {
    progress.extent(Stream::Stdout).bytes + progress.extent(Stream::Stderr).bytes
}

/// Whether the command may send a program's output somewhere else than the log, as `git commit | tail` does.
fn may_hide_output(command: &str) -> bool {
    command.contains(['|', '>', '`']) || command.contains("$(")
}

impl<F: Fn(Option<NeedsInput>) + Sync> PromptWatch<F> {
    /// Never returns.
    pub async fn run(self) {
        let (mut watcher, mut waiting) = (self.feed.watcher(), None);
        // With no input only an editor can wait, and an editor draws. So a silent task needs no timer at all.
        if self.source == InputSource::None && !may_hide_output(&self.feed.record().task.command) {
            watcher.until(|progress| logged(progress) > 0).await;
        }
        loop {
            // By the clock, so that a flood does not wake this for each piece.
            let seen = logged(&self.feed.now());
            sleep(QUIET).await;
            if logged(&self.feed.now()) != seen {
                self.end_wait(&mut waiting);
                continue;
            }
            let checks = async {
                Box::pin(self.check_while_quiet(&mut waiting)).await;
                std::future::pending().await
            };
            tokio::select! {
                biased;
                _ = watcher.until(|progress| logged(progress) != seen) => {}
                () = checks => {}
            }
        }
    }

    async fn check_while_quiet(&self, waiting: &mut Option<Waiting>) {
        if self.source == InputSource::None {
            self.check_after(PAUSES_WITHOUT_INPUT, waiting).await;
            return;
        }
        let mut leaves = self.check_after(PAUSES, waiting).await;
        for _ in 0..MOST_EXITS {
            sampling::any_exit(&leaves).await;
            leaves = self.check_after(PAUSES_AFTER_EXIT, waiting).await;
        }
    }

    /// Returns the processes whose exit could lead to a read.
    async fn check_after(&self, pauses: &[u64], waiting: &mut Option<Waiting>) -> Vec<ProcessId> {
        let mut leaves = Vec::new();
        for &pause in pauses {
            let early = async {
                if pause <= SHORT_PAUSE {
                    std::future::pending::<()>().await;
                }
                sampling::any_exit(&leaves).await;
                sleep(QUIET).await;
            };
            let _ = tokio::time::timeout(Duration::from_secs(pause), Box::pin(early)).await;
            leaves = Box::pin(self.check(waiting)).await.unwrap_or_default().leaves;
        }
        leaves
    }

    async fn check(&self, waiting: &mut Option<Waiting>) -> Option<Activity> {
        let members = sampling::members(self.command).await;
        let before = sampling::sample(self.command, members.clone(), self.source).await?;
        if before.reader.is_none() && waiting.is_none() {
            return Some(before);
        }
        sleep(SAMPLE_GAP).await;
        let now = sampling::sample(self.command, members, self.source).await?;
        let Some(reader) = now.reader.clone().or_else(|| before.reader.clone()) else {
            self.end_wait(waiting);
            return Some(now);
        };
        let (layout, need) = self.describe(&reader).await;
        if !waiting.as_ref().is_some_and(|known| known.goes_on(&reader, layout, &need)) {
            self.end_wait(waiting);
            if verdict::needs_input(&before, &now, layout, self.feed.record().config.service) {
                (self.report)(Some(need.clone()));
                *waiting = Some(Waiting { reader, need });
            }
        }
        Some(now)
    }

    async fn describe(&self, reader: &Reader) -> (Layout, NeedsInput) {
        let (task, reader) = (self.feed.now().task(), reader.clone());
        let (redactor, is_service) = (self.context.redactor_for(&task).await, self.feed.record().config.service);
        blocking(move || {
            let (Shown { mut layout, text }, can_answer) =
                (Shown::read(&task, &redactor), reader.wait != Wait::Unanswerable);
            // An idle test watcher hides the cursor and listens for keys, as a menu does, but it asks nothing.
            if is_service && layout == Layout::Menu && !text.contains('?') {
                layout = Layout::Lines;
            }
            let prompt = if layout == Layout::FullScreen || !can_answer {
                format!("[full screen: {}]", shorten(&redactor.mask(&reader.command_line())))
            } else {
                shorten(&text)
            };
            (layout, NeedsInput { prompt, can_answer })
        })
        .await
    }

    fn end_wait(&self, waiting: &mut Option<Waiting>) {
        if waiting.take().is_some() {
            (self.report)(None);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pipe_a_redirection_or_a_substitution_can_hide_output() {
        assert!(
            ["git commit | tail", "git commit >log", "x=$(git commit)", "x=`git commit`"]
                .into_iter()
                .all(may_hide_output)
        );
        assert!(!["sleep 600", "make && git commit -m $WHY"].into_iter().any(may_hide_output));
    }
}
