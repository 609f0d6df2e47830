//! What callers and a coordinator can ask of one unfinished task.

use futures_util::future::join_all;
use tokio::sync::oneshot;

use super::message::{Attachment, Message, Repeat, StartAnswer, TaskRef, TaskReport};
use super::state::TaskState;
use crate::attempt;
use crate::input::{InputClient, InputRequest};
use crate::job::{Reply, answer};
use crate::life::{self, State};
use crate::model::{Cause, Error, ErrorCode, Event, EventKind, Result, Signal, Task, text};

/// Each gets its own copy of the result.
pub const MAX_REUSERS: usize = 256;
const MAX_PROGRESS_CHARS: usize = 500;

impl TaskState {
    pub async fn repeat_start(&mut self, attached: bool) -> Result<Repeat> {
        if self.feed().is_abandoned() {
            return Ok(Repeat::Abandoned);
        }
        // A child is handed back with its parent.
        if !attached && self.record().task.parent.is_none() {
            self.hand_back().await?;
        }
        let record = self.record();
        let task = TaskRef { id: record.task.id.clone(), actor: self.myself.clone() };
        let attachment = (attached && !record.handed_back).then(|| Attachment::new(task, self.feed()));
        Ok(Repeat::Joined { answer: self.join_start(), attachment })
    }

    pub async fn reuse(&mut self, session: String) -> Result<oneshot::Receiver<Result<StartAnswer>>> {
        let Task { id, reused_by, .. } = &self.record().task;
        if !reused_by.contains(&session) {
            if reused_by.len() >= MAX_REUSERS {
                let message =
                    format!("reuse: {MAX_REUSERS} sessions share task {id} already; stop it, or leave this out");
                return Err(ErrorCode::Conflict.with(message));
            }
            self.save(|record| record.task.reused_by.push(session)).await?;
        }
        Ok(self.join_start())
    }

    /// The answer that its first start gets.
    fn join_start(&mut self) -> oneshot::Receiver<Result<StartAnswer>> {
        let (reply, answer) = oneshot::channel();
        self.waiting_starts.push(reply);
        if !self.is_start_pending() {
            self.answer_starts(&[]);
        }
        answer
    }

    pub async fn caller_left(&mut self) {
        if self.feed().is_abandoned() {
            self.stop(Cause::caller_gone()).await;
        }
    }

    /// Records that the task may go on without its caller, and has its keeper told.
    async fn hand_back(&mut self) -> Result<()> {
        if self.record().handed_back {
            return Ok(());
        }
        // Children first, or a crash in between would end the children of a parent that goes on.
        self.feed().change(|progress| progress.is_handed_back = true);
        join_all(self.children().await.iter().map(|child| child.ask(Message::HandBack))).await;
        self.save(|record| record.handed_back = true).await?;
        crate::crash::point("handed-back");
        self.tell_runner(attempt::Message::HandBack(Box::new(|| ()))).await;
        Ok(())
    }

    pub async fn hand_back_and_reply(&mut self, reply: Reply<()>) {
        match self.hand_back().await {
            // Through the runner, so that the keeper knows before the caller does. A parent must not wait for a launch.
            Ok(()) if self.runner().is_some() && self.record().task.parent.is_none() => {
                self.tell_runner(attempt::Message::HandBack(Box::new(|| answer(reply, Ok(()))))).await;
            }
            result => answer(reply, result),
        }
    }

    async fn children(&mut self) -> Vec<TaskRef> {
        match self.record().coordinates() {
            true => self.registry.ask(TaskReport::Children).await.unwrap_or_default(),
            false => Vec::new(),
        }
    }

    pub async fn shut_down(&mut self, may_survive: bool) {
        match self.feed().now().stop {
            // A stop of many tasks may not have reached this one yet.
            Some(cause) => self.stop((*cause).clone()).await,
            None if may_survive => _ = self.hand_back().await,
            None => {}
        }
        let record = self.record();
        let survives = may_survive && record.handed_back;
        if !survives {
            self.stop(Cause::shutdown()).await;
        }
        self.advance(life::Event::Shutdown { detach: survives || record.is_pooled() }).await;
    }

    pub async fn extend(&mut self, timeout_secs: u64, only_if_secs: Option<u64>) -> Result<Task> {
        let (now, old_secs) = (self.feed().now(), self.record().task.timeout_secs);
        if now.is_stopping() {
            return Err(Error::cannot_extend(&now.record.task.id));
        }
        if only_if_secs.is_none_or(|secs| secs == old_secs) {
            self.save(|record| record.set_timeout(timeout_secs)).await?;
            // The parent first, so that a timeout that has passed is its own and not a child's failure.
            self.tell_runner(attempt::Message::Timeout(self.record().timeout())).await;
            let extend = |reply| Message::Extend { timeout_secs, only_if_secs: Some(old_secs), reply };
            join_all(self.children().await.iter().map(|child| child.ask(extend))).await;
        }
        Ok(self.task())
    }

    pub async fn signal(&mut self, signal: Signal, reply: Reply<Task>) {
        let record = self.record();
        if self.runner().is_none() {
            return answer(reply, Err(Error::nothing_to_signal(&record.task.id)));
        }
        if record.coordinates() {
            let message = format!("task {} has no process; stop it, or signal a child of it", record.task.id);
            return answer(reply, Err(ErrorCode::Conflict.with(message)));
        }
        answer(reply, Ok(self.task()));
        self.tell_runner(attempt::Message::Signal(signal)).await;
    }

    /// A reply that is dropped means that the task has ended.
    pub async fn send_input(&mut self, ask: InputRequest, reply: Reply<()>) {
        let record = self.record();
        let why = match self.life.state() {
            State::Waiting | State::Starting if record.task.attempt == 0 => "is still queued; try again once it runs",
            State::Backoff | State::Starting => "is between two attempts; try again once it has restarted",
            _ => return self.tell_runner(attempt::Message::Input(ask, reply)).await,
        };
        answer(reply, Err(InputClient::refusal(&record.task.id, why)));
    }

    pub async fn show_progress(&mut self, line: &str) -> Result<()> {
        let progress = Some(text::abridged(line, MAX_PROGRESS_CHARS));
        if self.record().task.progress == progress {
            return Ok(());
        }
        self.change_in_memory(|record| record.task.progress = progress);
        self.save_with_event((*self.record()).clone(), Event::about(EventKind::TaskProgressed, &self.task())).await
    }

    /// Charges the session for a file of the task's folder, wholly or not at all.
    pub async fn resize_file(&mut self, before: u64, after: u64) -> Result<()> {
        let (account, mut charged) = (self.meter.account.clone(), before);
        while charged < after {
            if let Ok(granted) = account.take(after - charged) {
                charged += granted;
                continue;
            }
            let refusal = match self.registry.ask(TaskReport::MakeRoom).await {
                Ok(None) => continue,
                Ok(Some(full)) => ErrorCode::BudgetExhausted
                    .with(format!("{}, and none can be deleted automatically", full.describe())),
                Err(error) => error,
            };
            account.refund(charged - before);
            return Err(refusal);
        }
        account.refund(charged - after);
        self.change_in_memory(|record| {
            record
                .task
                .folder
                .iter_mut()
                .for_each(|folder| folder.bytes = (folder.bytes + after).saturating_sub(before));
        });
        Ok(())
    }
}
