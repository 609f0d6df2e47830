//! Answering other nodes' queries.

use std::sync::Arc;

use async_nats::{Message, Subscriber};
use futures_util::{StreamExt, TryFutureExt};
use taskward::{Bytes, ErrorCode, Result, Status};
use taskward_actors::pool::{Answer, Call, NodeReport};
use tokio::sync::Semaphore;

use super::connection::unreachable;
use super::state::Fleet;
use super::wire::{self, Origin, Query};

/// Following a log and waiting for readiness are calls that last many seconds.
const CALLS_AT_ONCE: usize = 1024;
/// Other queries are quick, so any beyond this wait in the client's bounded buffer.
const QUERIES_AT_ONCE: usize = CALLS_AT_ONCE + 64;
static CALLS: Semaphore = Semaphore::const_new(CALLS_AT_ONCE);

impl Fleet {
    pub(super) async fn answer_all(self: Arc<Self>, queries: Subscriber) {
        queries.for_each_concurrent(QUERIES_AT_ONCE, |message| self.answer(message)).await;
    }

    async fn answer(&self, message: Message) {
        let (Some(to), from) = (message.reply.clone(), wire::sender(&message.subject)) else { return };
        match wire::decode(&message.payload) {
            Ok(Query::Load {}) => self.reply(to, self.load().map_ok(without_bytes)).await,
            Ok(Query::Refresh {}) => {
                self.reply(to, self.register().and_then(|()| self.load()).map_ok(without_bytes)).await
            }
            Ok(Query::Sync { tasks }) => self.reply(to, self.sync(from, &tasks).map_ok(without_bytes)).await,
            Ok(Query::Call { task, call }) => self.reply(to, self.serve_call(from, &task, call)).await,
            Err(why) => {
                let refusal = ErrorCode::InvalidRequest.with(format!("the query cannot be read: {why}"));
                self.reply::<()>(to, async { Err(refusal) }).await;
            }
        }
    }

    async fn sync(&self, submitter: &str, tasks: &[String]) -> Result<Vec<NodeReport>> {
        let mut reports = Vec::with_capacity(tasks.len());
        for task in tasks {
            reports.push(self.state_of(&Origin::new(submitter, task)?).await?);
        }
        Ok(reports)
    }

    async fn state_of(&self, origin: &Origin) -> Result<NodeReport> {
        // The journal is read first, because a request moves from there to the store.
        let is_being_taken = self.journal.holds(origin)?;
        Ok(match self.local_task(origin).await? {
            Some(task) => NodeReport::Seen(Box::new(wire::without_texts(task))),
            None if is_being_taken => NodeReport::Taken {},
            None => {
                let reason = format!("node {} took it, and no longer has a record of it", self.node);
                NodeReport::Dropped { status: Status::Lost, reason }
            }
        })
    }

    async fn serve_call(&self, submitter: &str, id: &str, call: Call) -> Result<(Answer, Bytes)> {
        let _permit = CALLS.try_acquire().map_err(|_| unreachable("it has too many calls at once; try again"))?;
        let gone = || {
            ErrorCode::Conflict
                .with(format!("task {id} and its log have been removed; a wait still returns the last of its output"))
        };
        let task = self.local_task(&Origin::new(submitter, id)?).await?.ok_or_else(gone)?;
        // The caller knows the task by its own id.
        let renamed = |error: taskward::Error| {
            error.code.with(error.message.replace(&format!("task {}", task.id), &format!("task {id}")))
        };
        let (mut answer, bytes) = self.supervisor().await.answer(&task.id, call).await.map_err(renamed)?;
        answer.outcome.task = wire::without_texts(answer.outcome.task);
        Ok((answer, bytes))
    }
}

fn without_bytes<T>(answer: T) -> (T, Bytes) {
    (answer, Bytes::new())
}
