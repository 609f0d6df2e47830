//! A task's output as clean text.

use std::io;
use std::sync::Arc;

use super::Supervisor;
use super::read::unreadable;
use crate::diagnosis::errors_between;
use crate::job::blocking;
use crate::log::{Grep, LogFile, Output, Part, Redact, View};
use crate::matching::{self, Listing, Patterns};
use crate::model::{Error, Request, Result, Stream, Task};
use crate::redact::Redactor;

/// How often a view is taken again, of a log that is dropped faster than it can be looked at.
const VIEW_RETRIES: u32 = 8;

impl Supervisor {
    /// A bounded view of the task's output, as clean text. It consumes no notice.
    pub async fn output(&self, id: &str, view: View) -> Result<Output> {
        let (view, mut retries) = (self.settle_masking(view), 0);
        loop {
            let task = self.task(id).await?.seen_by(view.stream)?;
            if view.part == Part::Screen && !task.pty {
                let advice = "read its log, or start a task with `pty` (--pty)";
                return Err(Error::invalid(format!("screen: task {} has no terminal; {advice}", task.id)));
            }
            if task.pool.is_some() {
                return self.view_on_node(task, view).await;
            }
            view.check(task.bytes)?;
            let output = self.with_log(&task, view, |log| self.read_view(&task, log, view)).await?;
            let was_outrun = output.bytes > 0 && output.first_offset == output.bytes && !output.status.is_final();
            if !was_outrun || retries == VIEW_RETRIES {
                return Ok(output);
            }
            retries += 1;
        }
    }

    /// The lines of the task's clean text that match, with their numbers, as `grep -n` prints them.
    ///
    /// [`Output::matches`] counts them all. With masking, it is the masked text that is searched.
    pub async fn grep(&self, id: &str, grep: Grep) -> Result<Output> {
        let (first_line, view) = (grep.check()?, self.settle_masking(grep.view));
        view.check(0)?;
        let patterns = Patterns::compile_for_blocks("pattern", grep.pattern.clone()).await?;
        let task = self.task(id).await?.seen_by(view.stream)?;
        if task.pool.is_some() {
            return self.grep_on_node(task, grep.within(view)).await;
        }
        let listing = Listing::new(grep.context, view.max_bytes);
        self.with_log(&task, view, |log| matching::grep(log, patterns, first_line, listing)).await
    }

    /// It is this supervisor's configuration that counts, and not that of a task's node.
    fn settle_masking(&self, view: View) -> View {
        if view.redact == Redact::AsConfigured { view.redact(self.context().redact) } else { view }
    }

    async fn with_log<F>(&self, task: &Task, view: View, read: impl FnOnce(Arc<LogFile>) -> F) -> Result<Output>
    where
        F: Future<Output = io::Result<Output>>,
    {
        let (redactor, seen) = (self.redactor_of_view(task, view).await, task.clone());
        let redacted = redactor.is_on();
        let output = match blocking(move || LogFile::open(&seen)?.masked(&redactor)).await {
            Ok(log) => read(Arc::new(log)).await,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(LogFile::gone(task)),
            Err(error) => Err(error),
        };
        Ok(Output { redacted, ..output.map_err(|error| unreadable(task, &error))? })
    }

    pub(super) async fn redactor_of_view(&self, task: &Task, view: View) -> Redactor {
        if view.redact == Redact::No { Redactor::off() } else { self.context().redactor_on_request(task).await }
    }

    async fn read_view(&self, task: &Task, log: Arc<LogFile>, view: View) -> io::Result<Output> {
        let (max_bytes, task) = (view.max_bytes, task.clone());
        match view.part {
            Part::Window(window) => blocking(move || log.window(window, max_bytes)).await,
            Part::Lines { first, count } => {
                let place = log.find_line(first).await?;
                let count = if place.line == first { count } else { Some(0) };
                blocking(move || log.lines_from(place, count, max_bytes)).await
            }
            Part::Errors => {
                let since = self.start_of_last_attempt(&task, view.stream).await.map_err(io::Error::other)?;
                blocking(move || errors(&task, since, &log, max_bytes as usize)).await
            }
            Part::Screen => {
                let request = self.context().store.read(move |db| db.request(&task.id)).await;
                let size = request.map_err(io::Error::other)?.and_then(|request: Request| request.pty);
                blocking(move || log.screen(size.unwrap_or_default(), max_bytes)).await
            }
        }
    }

    /// Where the last attempt's output begins. If it has none, as during a backoff, this is the start of the log.
    async fn start_of_last_attempt(&self, task: &Task, stream: Stream) -> Result<u64> {
        let id = task.id.clone();
        let restarts = match self.live(&id).await? {
            Some(live) => live.watcher.now().record.restarts,
            None => self.context().store.read(move |db| db.final_record(&id)).await?.and_then(|record| record.restarts),
        };
        let earlier = restarts.unwrap_or_default().logged;
        let start = if stream == Stream::Stderr { earlier.stderr_offset } else { earlier.offset };
        Ok(if start < task.bytes { start } else { 0 })
    }
}

/// The passages are chosen by their characters, so those with long characters may have to be chosen again.
fn errors(task: &Task, since: u64, log: &LogFile, max_bytes: usize) -> io::Result<Output> {
    let mut max_chars = max_bytes;
    loop {
        let errors = errors_between(task, since..task.bytes, max_chars, log.redactor())?;
        let text: String = errors.iter().map(|error| format!("[line {}]\n{}\n", error.line, error.text)).collect();
        if text.len() <= max_bytes {
            return Ok(Output { text, errors, ..log.output() });
        }
        max_chars = max_chars * max_bytes / text.len();
    }
}
