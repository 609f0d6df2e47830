//! A worker's side of a pool: it pulls a request while it has a free slot, claims it, records it, and acknowledges it.

use std::convert::Infallible;
use std::time::{Duration, SystemTime};

use async_nats::jetstream::{AckKind, Message};
use futures_util::future::OptionFuture;
use futures_util::{StreamExt, TryFutureExt};
use taskward::{Bytes, ErrorCode, Request, Result, Scope, Status};
use taskward_actors::os::process::boot_id;
use taskward_actors::pool::{NodeReport, crash_point};
use taskward_actors::shared::random_token;

use super::connection::unreachable;
use super::journal::PendingClaim;
use super::queue::{Queue, Reader, acknowledge};
use super::retry::retry_until_ok;
use super::state::{Fleet, SESSION};
use super::wire::{self, Claim, Origin, Submission};

/// How often a worker checks that its pool's consumer skips no requests.
pub const REPAIR_INTERVAL: Duration = Duration::from_secs(10);

impl Fleet {
    /// Works for a pool for ever, whenever this node is not drained.
    pub(super) async fn work_for(&self, pool: &str) {
        let (queue, mut drained) = (Queue::of_pool(&self.nats, pool), self.drained.subscribe());
        loop {
            let _ = drained.wait_for(|drained| !drained).await;
            let work = async {
                loop {
                    let take = || async {
                        queue.repair().await?;
                        self.take_until_idle(&queue.open().await?).await
                    };
                    // The failure may be that a stream has been deleted.
                    let recreate_streams = |error| async { self.ensure_streams().await.and(Err(error)) };
                    retry_until_ok("take requests", || take().or_else(recreate_streams)).await;
                }
            };
            // A drain takes the claim lock, so `work` is never dropped in the middle of a claim.
            tokio::select! {
                biased;
                _ = async { drained.wait_for(|drained| *drained).await.map(drop) } => {}
                () = retry_until_ok("answer for a pool", || self.answer_pings(pool)) => {}
                never = self.keep_repairing(&queue) => match never {},
                () = work => {}
            }
            self.finish_pending_claim().await;
        }
    }

    /// Checks the consumer while this worker is busy too. A regular check is needed because a node does not notice
    /// the crash of a cluster's other servers.
    async fn keep_repairing(&self, queue: &Queue<'_>) -> Infallible {
        loop {
            self.nats.await_up().await;
            // Pulling fails for the same reasons, and logs them.
            let _ = queue.repair().await;
            let _ = tokio::time::timeout(REPAIR_INTERVAL, self.nats.changed()).await;
        }
    }

    /// Lets submitters know that the pool has a worker.
    async fn answer_pings(&self, pool: &str) -> Result<()> {
        let client = self.nats.client().await;
        let pings = client.queue_subscribe(wire::ping_subject(pool, "*"), "workers".into()).await;
        let mut pings = pings.map_err(|error| unreachable(error.to_string()))?;
        while let Some(ping) = pings.next().await {
            if let Some(reply) = ping.reply {
                let _ = client.publish(reply, Bytes::new()).await;
            }
        }
        Err(unreachable("the connection is closed"))
    }

    /// Returns once the queue has been empty for a while.
    async fn take_until_idle(&self, reader: &Reader<'_>) -> Result<()> {
        self.resume_claim(&self.claim_lock.lock().await).await?;
        loop {
            self.supervisor().await.await_slot(SESSION).await?;
            let Some(message) = reader.pull(1).await?.next().await? else { return Ok(()) };
            let guard = self.claim_lock.lock().await;
            self.resume_claim(&guard).await?;
            // A local task, or another pool's, may have taken the slot since the pull began.
            let has_slot = self.supervisor().await.has_slot(SESSION).await == Ok(true);
            match OptionFuture::from(has_slot.then(|| self.take(&message, &guard))).await {
                Some(Ok(())) => {
                    crash_point("fleet-recorded");
                    acknowledge(&message).await?;
                }
                failed => {
                    self.metrics.returned.increment(1);
                    let _ = message.ack_with(AckKind::Nak(None)).await;
                    failed.transpose()?;
                }
            }
        }
    }

    async fn take(&self, message: &Message, guard: &ClaimGuard<'_>) -> Result<()> {
        let request = read_request(&message.payload);
        if let Err(why) = &request {
            self.set_aside(message, why).await;
        }
        let named = serde_json::from_slice::<Submission>(&message.payload).ok();
        let Some(origin) = named.and_then(|named| Origin::new(wire::sender(&message.subject), &named.task).ok()) else {
            return Ok(());
        };
        let claim = Claim::Taken { node: self.node.clone(), token: random_token() };
        let pending = PendingClaim { origin, claim, request, boot_id: boot_id().into() };
        self.journal.write(&pending)?;
        crash_point("fleet-journalled");
        if self.claim_and_start(pending, guard).await? {
            let published = message.info().map_or_else(|_| SystemTime::now(), |info| info.published.into());
            self.metrics.record_wait(published.elapsed().unwrap_or_default());
        }
        Ok(())
    }

    pub(super) async fn finish_pending_claim(&self) {
        retry_until_ok("finish claiming a request", || async {
            self.resume_claim(&self.claim_lock.lock().await).await
        })
        .await;
    }

    /// Finishes the claim that a crash or an error has interrupted, if there is one.
    async fn resume_claim(&self, guard: &ClaimGuard<'_>) -> Result<()> {
        let Some(pending) = self.journal.read()? else { return Ok(()) };
        if pending.boot_id == boot_id() {
            return self.claim_and_start(pending, guard).await.map(drop);
        }
        if self.stored_claim(&pending.origin).await?.as_ref() == Some(&pending.claim) {
            let reason = "the node lost power or was rebooted as it took the request";
            return self.give_up(&pending.origin, Status::Lost, reason).await;
        }
        self.journal.clear()
    }

    /// Clears the journal if its task is recorded, as the request would otherwise run again after a `clean`. This
    /// works while NATS is down.
    pub(super) async fn clear_finished_claim(&self) -> Result<()> {
        match self.journal.read()? {
            Some(pending) if self.local_task(&pending.origin).await?.is_some() => self.journal.clear(),
            _ => Ok(()),
        }
    }

    /// Returns whether it started a task.
    async fn claim_and_start(
        &self,
        PendingClaim { origin, claim, request, .. }: PendingClaim,
        _: &ClaimGuard<'_>,
    ) -> Result<bool> {
        let stored = self.claim(&origin, &claim).await?;
        if stored != claim {
            self.journal.clear()?;
            self.metrics.skipped.increment(1);
            // The worker that has the claim may have crashed before it told the submitter.
            if let Claim::Taken { node, .. } = stored {
                self.send_report(&origin, &node, NodeReport::Taken {}).await?;
            }
            return Ok(false);
        }
        crash_point("fleet-claimed");
        let supervisor = self.supervisor().await;
        let started = match request {
            Ok(request) => supervisor.start(local_request(request, &origin)).await,
            Err(why) => Err(ErrorCode::InvalidRequest.with(format!("the request cannot be read: {why}"))),
        };
        match started {
            Ok(started) => {
                crash_point("fleet-started");
                self.journal.clear()?;
                self.metrics.started.increment(1);
                // A task that is running is reported by its `task.started` event.
                if started.task.status == Status::Queued {
                    self.send_report(&origin, &self.node, NodeReport::Taken {}).await?;
                }
                Ok(true)
            }
            Err(refusal) => {
                // This fails in a shutdown, which leaves the request to the next daemon.
                supervisor.has_slot(SESSION).await?;
                if self.local_task(&origin).await?.is_some() {
                    return self.journal.clear().map(|()| true);
                }
                self.metrics.refused.increment(1);
                let reason = format!("node {} cannot run it: {refusal}", self.node);
                self.give_up(&origin, Status::Failed, &reason).await.map(|()| false)
            }
        }
    }

    /// Clears the journal first, so that a request that was reported as ended never runs.
    async fn give_up(&self, origin: &Origin, status: Status, reason: &str) -> Result<()> {
        self.journal.clear()?;
        self.send_report(origin, &self.node, NodeReport::Dropped { status, reason: reason.into() }).await
    }

    /// Begins the stop that a submitter has asked for, and returns once that is recorded.
    pub(super) async fn stop_for_submitter(&self, origin: &Origin) -> Result<()> {
        let _guard = self.claim_lock.lock().await;
        match self.local_task(origin).await? {
            Some(task) => self.supervisor().await.begin_stop(Scope::Task(task.id)).await,
            None if self.journal.holds(origin)? => self.give_up(origin, Status::Cancelled, "stopped on request").await,
            None => Ok(()),
        }
    }
}

/// A function that takes this must be called with the claim lock held.
type ClaimGuard<'a> = tokio::sync::MutexGuard<'a, ()>;

fn read_request(payload: &[u8]) -> Result<Request, String> {
    let Submission { task, request } = wire::decode_bounded(payload)?;
    taskward_actors::pool::check_name("task", &task).map_err(|error| error.message)?;
    serde_path_to_error::deserialize(request).map_err(|error| crate::input_error::invalid_input(error).message)
}

/// The request as this node runs it. The notice of its end is raised on the submitter.
fn local_request(request: Request, origin: &Origin) -> Request {
    wire::for_node(request).with(|request| {
        request.session = Some(SESSION.into());
        request.idempotency_key = Some(origin.to_string());
        request.labels = origin.labels().into();
        (request.notify, request.queue) = (Some(false), true);
    })
}
