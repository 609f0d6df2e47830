//! Answering other nodes' questions.

use std::sync::Arc;

use async_nats::{Message, Subscriber};
use futures_util::{StreamExt, TryFutureExt};
use taskward::{Bytes, ErrorCode, Result, Status};
use taskward_actors::pool::{Answer, Call, Report};
use tokio::sync::Semaphore;

use super::Fleet;
use super::link::unreachable;
use super::wire::{self, Origin, Question};

/// Each follow and each wait for readiness holds one for a while.
const CALLS_AT_ONCE: usize = 1024;
/// The rest are quick, so further ones wait their turn in the client's bounded buffer.
const QUESTIONS_AT_ONCE: usize = CALLS_AT_ONCE + 64;
static CALLS: Semaphore = Semaphore::const_new(CALLS_AT_ONCE);

impl Fleet {
    pub(super) async fn answer_all(self: Arc<Self>, questions: Subscriber) {
        questions.for_each_concurrent(QUESTIONS_AT_ONCE, |message| self.answer(message)).await;
    }

    async fn answer(&self, message: Message) {
        let (Some(to), from) = (message.reply.clone(), wire::sender(&message.subject)) else { return };
        match wire::decode(&message.payload) {
            Ok(Question::Load {}) => self.reply(to, self.load().map_ok(alone)).await,
            Ok(Question::Refresh {}) => self.reply(to, self.enrol().and_then(|()| self.load()).map_ok(alone)).await,
            Ok(Question::Sync { tasks }) => self.reply(to, self.sync(from, &tasks).map_ok(alone)).await,
            Ok(Question::Call { task, call }) => self.reply(to, self.serve_call(from, &task, call)).await,
            Err(why) => {
                let refusal = ErrorCode::InvalidRequest.with(format!("the question cannot be read: {why}"));
                self.reply::<()>(to, async { Err(refusal) }).await;
            }
        }
    }

    async fn sync(&self, submitter: &str, tasks: &[String]) -> Result<Vec<Report>> {
        let mut reports = Vec::with_capacity(tasks.len());
        for task in tasks {
            reports.push(self.standing(&Origin::new(submitter, task)?).await?);
        }
        Ok(reports)
    }

    async fn standing(&self, origin: &Origin) -> Result<Report> {
        // The journal first, as a request moves from there to the store.
        let is_being_taken = self.journal.holds(origin)?;
        Ok(match self.task_from(origin).await? {
            Some(task) => Report::Seen(Box::new(wire::without_texts(task))),
            None if is_being_taken => Report::Taken {},
            None => {
                let reason = format!("node {} took it, and no longer has a record of it", self.node);
                Report::Dropped { status: Status::Lost, reason }
            }
        })
    }

    async fn serve_call(&self, submitter: &str, id: &str, call: Call) -> Result<(Answer, Bytes)> {
        let _turn = CALLS.try_acquire().map_err(|_| unreachable("it has too many calls at once; try again"))?;
        let gone =
            || ErrorCode::Conflict.with(format!("task {id} and its log have been removed; a wait returns its end"));
        let task = self.task_from(&Origin::new(submitter, id)?).await?.ok_or_else(gone)?;
        // The caller knows the task by its own id.
        let renamed = |error: taskward::Error| {
            error.code.with(error.message.replace(&format!("task {}", task.id), &format!("task {id}")))
        };
        let (mut answer, bytes) = self.supervisor().await.answer(&task.id, call).await.map_err(renamed)?;
        answer.outcome.task = wire::without_texts(answer.outcome.task);
        Ok((answer, bytes))
    }
}

fn alone<T>(answer: T) -> (T, Bytes) {
    (answer, Bytes::new())
}
