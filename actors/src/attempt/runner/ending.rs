//! The end of a run: reporting its result, and letting go of its process.

use super::Runner;
use crate::attempt::message::Report;
use crate::keeper::files::Files;
use crate::launcher::{Process, kill_without_keeper, tmux};
use crate::log::{self, Excerpt, LogFile};
use crate::model::Outcome;

impl Runner {
    pub(super) fn finish(&mut self) {
        (self.capture, self.timer._job, self.deadline._job) = (None, None, None);
        let (mut facts, mut task) =
            (self.life.facts().clone(), self.meter.feed.now().measure(self.record.task.clone()));
        if !task.logs().all(|(_, path, extent)| path.metadata().is_ok_and(|log| log.len() >= extent.bytes)) {
            facts.lose_capture(log::vanished());
        }
        facts.conclude(&mut task);
        let can_restart = facts.allow_restart();
        // A launch that was given up may have written output that nobody read.
        task.capture_complete &= !(facts.unkillable && self.outputs.is_empty());
        // A terminal goes with its keeper, which reports the exit only once it has passed on all that was shown.
        task.capture_complete &= !(task.pty && task.pid.is_some() && facts.exit.is_none());
        let unanswered =
            (self.kept && facts.unkillable).then(|| (self.context.folder.clone(), Box::new(self.record.clone())));
        let stopped_pane = self.record.identity.pane.clone().filter(|_| facts.cause.is_some());
        let (reports, notice_chars) = (self.reports.clone(), self.record.config.notice_chars);
        self.spawn(async move {
            if let Some((folder, record)) = unanswered {
                Box::pin(kill_without_keeper(&folder, &record)).await;
            }
            if let Some(pane) = stopped_pane {
                Box::pin(tmux::close_pane(&pane, &task.id)).await;
            }
            let Excerpt { text, cut } = LogFile::excerpt_of(&task, notice_chars).await;
            reports.send(Report::Ended { outcome: Box::new(Outcome::new(task, text, cut)), can_restart });
        });
    }

    /// Called once the result is stored.
    pub fn release(&mut self) {
        self.order(Process::release);
        crate::crash::point("released");
        self.process = None;
        if self.kept {
            Files::of(&self.context.folder, &self.record.task.id).remove();
        } else if self.life.facts().emptied_at.is_none() {
            for output in self.outputs.drain(..) {
                tokio::spawn(self.context.closed.clone().run_until_cancelled_owned(output.discard()));
            }
        }
    }

    /// The capture ends before the link closes, so that the log never has two writers.
    pub(super) fn let_go(&mut self) {
        self.capture = None;
        self.jobs.clear();
        if !self.kept {
            self.order(Process::kill);
        }
        self.process = None;
    }
}

impl Drop for Runner {
    /// Runs after a panic and a kill too, which `post_stop` does not.
    fn drop(&mut self) {
        // A host's launcher that panics again here would abort the process.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.let_go()));
    }
}
