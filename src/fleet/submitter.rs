//! A submitter's side of a pool: sending a request, withdrawing it, and calling the node that runs it.

use std::time::Duration;

use async_nats::RequestErrorKind;
use async_nats::jetstream::message::PublishMessage;
use taskward::{Bytes, Error, ErrorCode, Request, Result, Size, Status, Task, Timestamp, async_trait};
use taskward_actors::pool::{Answer, Call, News, NodeReport, Pools, crash_point};
use taskward_actors::shared::text;

use super::connection::{REPLY_TIMEOUT, unreachable};
use super::retry::{retry_until_ok, retry_while};
use super::state::Fleet;
use super::streams::{self, REQUEST_LIFE, WORK};
use super::wire::{self, Claim, MAX_MESSAGE, Origin, Query, Submission};

/// How long a start waits to learn whether its pool has a worker.
const PING_TIMEOUT: Duration = Duration::from_millis(500);

#[async_trait]
impl Pools for Fleet {
    async fn admit(&self, pool: &str, request: &Request) -> Result<Vec<String>> {
        let refuse = |error: Error| error.code.with(format!("pool: {error}. The task was not submitted"));
        self.await_joined().await.map_err(refuse)?;
        let (size, limit) = (submission(&"0".repeat(12), request).len(), self.nats.max_payload());
        let (size, limit) = (Size(size as u64), Size(limit as u64).min(MAX_MESSAGE));
        if size > limit {
            let advice = "pass large input in a file that the node can read";
            return Err(ErrorCode::TooLarge.with(format!("the request has {size}, and a pool takes {limit}; {advice}")));
        }
        let hint = format!(
            "pool {pool:?} has no worker at the moment, so the task waits for one; `taskward fleet nodes` shows the pools"
        );
        Ok(if self.lacks_workers(pool).await.map_err(refuse)? { vec![hint] } else { vec![] })
    }

    async fn submit(&self, pool: &str, task: &Task, request: Request) -> News {
        self.wake_monitor.notify_one();
        let (subject, payload) = (wire::run_subject(pool, &self.node), submission(&task.id, &request));
        let send = || async {
            // After this time an earlier copy might have run, and its claim might expire before this copy does.
            if Timestamp::now().since(task.created_at) > REQUEST_LIFE {
                let life = text::duration(REQUEST_LIFE);
                return Err(ErrorCode::Conflict.with(format!("it was not sent within {life} of its start")));
            }
            let message = PublishMessage::build().payload(payload.clone()).message_id(self.origin(task).to_string());
            self.nats.store(&subject, message).await
        };
        match retry_while("submit a task", |error| error.code == ErrorCode::Unreachable, send).await {
            Ok(_) => {
                crash_point("fleet-sent");
                self.metrics.submitted.increment(1);
                News::Sent
            }
            // An earlier attempt may have got through.
            Err(error) => {
                let reason = format!("it could not be submitted: {error}");
                retry_until_ok("withdraw a request", || self.withdraw(task, Status::Failed, &reason)).await
            }
        }
    }

    async fn stop(&self, task: &Task, status: Status, reason: &str) -> News {
        self.wake_monitor.notify_one();
        let news = match &task.node {
            Some(node) => News::From(node.clone(), NodeReport::Taken {}),
            None => retry_until_ok("withdraw a request", || self.withdraw(task, status, reason)).await,
        };
        if let News::From(node, _) = &news {
            retry_until_ok("send a stop", || self.send_stop(node, task)).await;
        }
        news
    }

    async fn call(&self, node: &str, task: &Task, call: Call) -> Result<(Answer, Bytes)> {
        self.query(node, &Query::Call { task: task.id.to_string(), call }, REPLY_TIMEOUT).await
    }
}

impl Fleet {
    fn origin(&self, task: &Task) -> Origin {
        Origin { submitter: self.node.clone(), task: task.id.to_string() }
    }

    /// Fails if NATS does not answer, or does not let this node use the pool.
    async fn lacks_workers(&self, pool: &str) -> Result<bool> {
        let subject = wire::ping_subject(pool, &self.node);
        let ping = async {
            let request = async_nats::Request::new().timeout(Some(PING_TIMEOUT));
            match self.nats.client().await.send_request(subject.clone(), request).await {
                Ok(_) => Ok(false),
                Err(error) if error.kind() == RequestErrorKind::NoResponders => Ok(true),
                // A slow worker is no reason to refuse the task, but a server that hangs is.
                Err(_) => match streams::contents(&self.nats, WORK, &wire::run_subject(pool, &self.node)).await {
                    Ok(_) => Ok(false),
                    Err(error) => Err(unreachable(format!("NATS does not answer: {error}"))),
                },
            }
        };
        self.nats.attempt(&subject, ping).await
    }

    /// Claims the request so that no worker can run it, and then the task ends with `status`. If a worker has
    /// claimed it first, returns that worker.
    pub(super) async fn withdraw(&self, task: &Task, status: Status, reason: &str) -> Result<News> {
        Ok(match self.claim(&self.origin(task), &Claim::Withdrawn {}).await? {
            Claim::Taken { node, .. } => News::From(node, NodeReport::Taken {}),
            Claim::Withdrawn {} => News::Over(status, reason.into()),
            Claim::Unreadable => News::Over(Status::Lost, "its claim cannot be read, so it may have run".into()),
        })
    }
}

fn submission(task: &str, request: &Request) -> Bytes {
    let request = serde_json::to_value(wire::for_node(request.clone())).expect("a request is JSON");
    wire::encode(&Submission { task: task.into(), request })
}
