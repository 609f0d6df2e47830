//! The callers of a start: answering them, their retries, and handing a task back or cancelling it when they go.

use super::Message;
use super::state::{Live, Registry, Stage};
use crate::attempt;
use crate::feed::Watcher;
use crate::job::{Reply, answer};
use crate::model::{Cause, CauseKind, Error, Request, Result, Started, Task, TaskId};
use ractor::ActorRef;

/// The answer to a start.
pub struct Accepted {
    pub started: Started,
    /// `None` for a repeated start of a task that is final.
    pub progress: Option<Watcher>,
    /// Only for an attached start of a task that has not been handed back.
    pub attachment: Option<Attachment>,
}

/// Tells the registry when an attached caller is gone, even one that left before it was answered.
pub struct Attachment {
    registry: ActorRef<Message>,
    task: TaskId,
}

impl Drop for Attachment {
    fn drop(&mut self) {
        let _ = self.registry.send_message(Message::Detached(self.task.clone()));
    }
}

pub struct PendingStart {
    reply: Reply<Accepted>,
    attachment: Option<Attachment>,
}

impl PendingStart {
    pub fn answer(self, task: Task, progress: Option<Watcher>, hints: Vec<String>) {
        let started = Started { task, hints, output: None, output_cut: None };
        answer(self.reply, Ok(Accepted { started, progress, attachment: self.attachment }));
    }
}

impl Live {
    /// Whether nobody knows of it, so that it is on its way to `cancelled`.
    fn is_abandoned(&self) -> bool {
        !self.record.handed_back && self.attached_callers == 0
    }

    pub fn answer_starts(&mut self, task: &Task, hints: &[String]) {
        for start in std::mem::take(&mut self.pending_starts) {
            start.answer(task.clone(), Some(self.feed.watcher(self.record.config.notice_chars)), hints.to_vec());
        }
    }
}

impl Registry {
    pub async fn start(&mut self, request: Request, attached: bool, reply: Reply<Accepted>) {
        let accepted = match self.first_with_key(&request).await {
            Ok(Some(first)) => match self.live.get_mut(&first.id).filter(|live| live.is_abandoned()) {
                // If it turns out never to have run, its key is freed and the retry starts it.
                Some(live) => return live.retries.push(Message::Start { request: Box::new(request), attached, reply }),
                None if attached => Ok(first),
                None => self.hand_back(&first.id).await.map(|()| first),
            },
            Ok(None) => self.accept(request, attached).await,
            Err(refusal) => Err(refusal),
        };
        let task = match accepted {
            Ok(task) => task,
            Err(refusal) => return answer(reply, Err(refusal)),
        };
        let Some(live) = self.live.get_mut(&task.id) else {
            return PendingStart { reply, attachment: None }.answer(task, None, vec![]);
        };
        let attachment =
            (!live.record.handed_back).then(|| Attachment { registry: self.myself.clone(), task: task.id });
        live.attached_callers += u32::from(attachment.is_some());
        live.pending_starts.push(PendingStart { reply, attachment });
        if live.is_queued() || live.launched {
            live.answer_starts(&live.snapshot(), &[]);
        }
    }

    async fn first_with_key(&mut self, request: &Request) -> Result<Option<Task>> {
        if matches!(self.stage, Stage::Closing(_)) {
            return Err(Error::shut_down());
        }
        let Some(key) = request.idempotency_key.clone() else { return Ok(None) };
        let session = request.session_name().to_owned();
        self.context.store.briefly().read(move |db| db.task_by_key(&session, &key)).await
    }

    /// Records that the task may go on without its caller, and has its keeper told.
    pub async fn hand_back(&mut self, id: &TaskId) -> Result<()> {
        if self.live.get(id).is_some_and(|live| !live.record.handed_back) {
            self.update(id, |record| record.handed_back = true).await?;
            crate::crash::point("handed-back");
            self.live[id].send(attempt::Message::HandBack(Box::new(|| ())));
        }
        Ok(())
    }

    pub async fn hand_back_and_reply(&mut self, id: TaskId, reply: Reply<Task>) {
        let task = match self.hand_back(&id).await {
            Ok(()) => self.find(id.to_string(), None).await.map(|found| found.task),
            Err(error) => Err(error),
        };
        match self.live.get(&id).filter(|live| live.actor.is_some() && task.is_ok()) {
            // Through the actor, so that the keeper knows before the caller does.
            Some(live) => live.send(attempt::Message::HandBack(Box::new(move || answer(reply, task)))),
            None => answer(reply, task),
        }
    }

    pub async fn caller_left(&mut self, id: &TaskId) {
        let Some(live) = self.live.get_mut(id) else { return };
        live.attached_callers = live.attached_callers.saturating_sub(1);
        if live.is_abandoned() {
            self.stop(vec![id.clone()], Cause::new(CauseKind::CallerGone, "its caller went away while attached")).await;
        }
    }
}
