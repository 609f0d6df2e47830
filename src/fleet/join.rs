//! Joining the fleet, and joining it again after any failure.

use std::sync::Arc;
use std::time::Duration;

use async_nats::Subscriber;
use futures_util::FutureExt;
use taskward::{ErrorCode, Result};

use super::connection::unreachable;
use super::node::Node;
use super::queue::{Queue, Reader};
use super::retry::retry_until_ok;
use super::state::Fleet;
use super::wire::{self, Query};

/// Joining waits this long only if another daemon has this node's name and hangs.
const NAME_CHECK_TIMEOUT: Duration = Duration::from_secs(1);
/// Prevents a busy loop when joining works and reading messages keeps failing.
const REJOIN_PAUSE: Duration = Duration::from_millis(100);

impl Fleet {
    pub(super) async fn run(self: Arc<Self>) {
        let (submitter, worker) = (self.clone(), self.clone());
        tokio::spawn(async move { submitter.monitor_remote_tasks().await });
        let queue = Queue::of_node(&self.nats, &self.node);
        let (mut reader, queries) =
            retry_until_ok("join the fleet", || self.record_failure(self.join_first(&queue))).await;
        tokio::spawn(self.clone().answer_all(queries));
        tokio::spawn(async move {
            worker.finish_pending_claim().await;
            futures_util::future::join_all(worker.settings.pools.iter().map(|pool| worker.work_for(pool))).await;
        });
        loop {
            self.joined.send_replace(Some(Ok(())));
            self.metrics.connected.set(1);
            let Err(error) = self.keep_receiving(&queue, reader).await;
            tracing::warn!("cannot read this node's messages: {error}");
            self.joined.send_replace(None);
            self.metrics.connected.set(0);
            tokio::time::sleep(REJOIN_PAUSE).await;
            // NATS may have lost its streams, so every step is repeated.
            reader = retry_until_ok("join the fleet again", || {
                self.nats.await_up().then(|()| self.record_failure(self.join(&queue)))
            })
            .await;
        }
    }

    async fn join_first<'a>(&self, queue: &'a Queue<'a>) -> Result<(Reader<'a>, Subscriber)> {
        self.check_name_is_free().await?;
        let reader = self.join(queue).await?;
        let queries = self.nats.client().await.subscribe(wire::query_subject(&self.node, "*")).await;
        Ok((reader, queries.map_err(|error| unreachable(error.to_string()))?))
    }

    /// Waiting messages are handled before any other work. So a task that was stopped does not start, and a task
    /// whose result is waiting is not marked as lost.
    async fn join<'a>(&self, queue: &'a Queue<'a>) -> Result<Reader<'a>> {
        self.ensure_streams().await?;
        self.register().await?;
        self.receive_backlog(queue).await
    }

    /// Records the failure of `step`, so that a refused submission can give it as the reason.
    async fn record_failure<T>(&self, step: impl Future<Output = Result<T>>) -> Result<T> {
        step.await.inspect_err(|error| drop(self.joined.send_replace(Some(Err(error.clone())))))
    }

    /// Two daemons with one name would read each other's messages.
    async fn check_name_is_free(&self) -> Result<()> {
        self.nats.attempt(&self.node, async { Ok(()) }).await?;
        match self.query::<Node>(&self.node, &Query::Load {}, NAME_CHECK_TIMEOUT).await {
            Ok(_) => {
                let advice = "give each its own `node` in [fleet]";
                Err(ErrorCode::Conflict.with(format!("another daemon is in the fleet as {:?}; {advice}", self.node)))
            }
            Err(error) if error.code == ErrorCode::Unreachable => Ok(()),
            Err(error) => Err(error),
        }
    }
}
