//! A worker's side of a pool: it pulls a request while it has a free slot, claims it, records it, and acknowledges it.

use std::time::SystemTime;

use async_nats::jetstream::{AckKind, Message};
use futures_util::future::OptionFuture;
use futures_util::{StreamExt, TryFutureExt};
use taskward::{Bytes, ErrorCode, Request, Result, Scope, Status, Task};
use taskward_actors::os::process::boot_id;
use taskward_actors::pool::{Report, crash_point};
use taskward_actors::shared::random_token;

use super::claims::Claim;
use super::journal::Taking;
use super::link::{persist, unreachable};
use super::streams::{Queue, acknowledge};
use super::wire::{self, Origin, Submission};
use super::{Fleet, SESSION};

impl Fleet {
    /// Works for a pool for ever, whenever this node is not drained.
    pub(super) async fn work_for(&self, pool: &str) {
        let mut drained = self.drained.subscribe();
        loop {
            let _ = drained.wait_for(|drained| !drained).await;
            let work = async {
                loop {
                    let take = || async { self.take_some(&self.pool_queue(pool).await?).await };
                    // The failure may be that a stream has been deleted.
                    let mend = |error| async { self.ensure_streams().await.and(Err(error)) };
                    persist("take requests", || take().or_else(mend)).await;
                }
            };
            // A drain holds `taking`, so this is never dropped in the middle of a request.
            tokio::select! {
                biased;
                _ = async { drained.wait_for(|drained| *drained).await.map(drop) } => {}
                () = persist("answer for a pool", || self.answer_pings(pool)) => {}
                () = work => {}
            }
            self.finish_taking().await;
        }
    }

    /// Lets submitters know that the pool has a worker.
    async fn answer_pings(&self, pool: &str) -> Result<()> {
        let client = self.link.client().await;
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
    async fn take_some(&self, queue: &Queue<'_>) -> Result<()> {
        self.resume_taking(&self.taking.lock().await).await?;
        loop {
            self.supervisor().await.await_slot(SESSION).await?;
            let Some(message) = queue.pull(1).await?.next().await? else { return Ok(()) };
            let turn = self.taking.lock().await;
            self.resume_taking(&turn).await?;
            // A local task, or another pool's, may have had the slot since the pull began.
            let has_slot = self.supervisor().await.has_slot(SESSION).await == Ok(true);
            match OptionFuture::from(has_slot.then(|| self.take(&message, &turn))).await {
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

    async fn take(&self, message: &Message, turn: &Turn<'_>) -> Result<()> {
        let request = read_request(&message.payload);
        if let Err(why) = &request {
            self.set_aside(message, why).await;
        }
        let named = serde_json::from_slice::<Submission>(&message.payload).ok();
        let Some(origin) = named.and_then(|named| Origin::new(wire::sender(&message.subject), &named.task).ok()) else {
            return Ok(());
        };
        let claim = Claim::Taken { node: self.node.clone(), token: random_token() };
        let taking = Taking { origin, claim, request, boot_id: boot_id().into() };
        self.journal.write(&taking)?;
        crash_point("fleet-journalled");
        if self.carry_through(taking, turn).await? {
            let published = message.info().map_or_else(|_| SystemTime::now(), |info| info.published.into());
            self.metrics.record_wait(published.elapsed().unwrap_or_default());
        }
        Ok(())
    }

    pub(super) async fn finish_taking(&self) {
        persist("finish taking a request", || async { self.resume_taking(&self.taking.lock().await).await }).await;
    }

    /// Goes on with the taking that a crash or a failure has interrupted, if there is one.
    async fn resume_taking(&self, turn: &Turn<'_>) -> Result<()> {
        let Some(taking) = self.journal.read()? else { return Ok(()) };
        if taking.boot_id == boot_id() {
            return self.carry_through(taking, turn).await.map(drop);
        }
        if self.standing_claim(&taking.origin).await?.as_ref() == Some(&taking.claim) {
            let reason = "the node lost power or was rebooted as it took the request";
            return self.give_up(&taking.origin, Status::Lost, reason).await;
        }
        self.journal.clear()
    }

    /// Once the task is recorded the journal must go, or it would run again after a `clean`. This needs no NATS.
    pub(super) async fn clear_finished_taking(&self) -> Result<()> {
        match self.journal.read()? {
            Some(taking) if self.task_from(&taking.origin).await?.is_some() => self.journal.clear(),
            _ => Ok(()),
        }
    }

    /// Returns whether it started a task.
    async fn carry_through(&self, Taking { origin, claim, request, .. }: Taking, _: &Turn<'_>) -> Result<bool> {
        let standing = self.claim(&origin, &claim).await?;
        if standing != claim {
            self.journal.clear()?;
            self.metrics.skipped.increment(1);
            // Its holder may have died before it could say so.
            if let Claim::Taken { node, .. } = standing {
                self.report(&origin, &node, Report::Taken {}).await?;
            }
            return Ok(false);
        }
        crash_point("fleet-claimed");
        let supervisor = self.supervisor().await;
        let started = match request {
            Ok(request) => supervisor.start(as_own(request, &origin)).await,
            Err(why) => Err(ErrorCode::InvalidRequest.with(format!("the request cannot be read: {why}"))),
        };
        match started {
            Ok(started) => {
                crash_point("fleet-started");
                self.journal.clear()?;
                self.metrics.started.increment(1);
                // A task that runs says so by its own event.
                if started.task.status == Status::Queued {
                    self.report(&origin, &self.node, Report::Taken {}).await?;
                }
                Ok(true)
            }
            Err(refusal) => {
                // This fails in a shutdown, which leaves the request to the next daemon.
                supervisor.has_slot(SESSION).await?;
                if self.task_from(&origin).await?.is_some() {
                    return self.journal.clear().map(|()| true);
                }
                self.metrics.refused.increment(1);
                let reason = format!("node {} cannot run it: {refusal}", self.node);
                self.give_up(&origin, Status::Failed, &reason).await.map(|()| false)
            }
        }
    }

    /// The journal goes first, so that a request that was reported as over never runs.
    async fn give_up(&self, origin: &Origin, status: Status, reason: &str) -> Result<()> {
        self.journal.clear()?;
        self.report(origin, &self.node, Report::Dropped { status, reason: reason.into() }).await
    }

    pub(super) async fn task_from(&self, origin: &Origin) -> Result<Option<Task>> {
        self.supervisor().await.task_with_key(SESSION, &origin.to_string()).await
    }

    /// Begins the stop that a submitter has asked for, and returns once that is recorded.
    pub(super) async fn stop_from(&self, origin: &Origin) -> Result<()> {
        let _turn = self.taking.lock().await;
        match self.task_from(origin).await? {
            Some(task) => self.supervisor().await.begin_stop(Scope::Task(task.id)).await,
            None if self.journal.holds(origin)? => self.give_up(origin, Status::Cancelled, "stopped on request").await,
            None => Ok(()),
        }
    }
}

/// Proof that the holder is the only one who is taking a request.
pub type Turn<'a> = tokio::sync::MutexGuard<'a, ()>;

fn read_request(payload: &[u8]) -> Result<Request, String> {
    let Submission { task, request } = wire::decode_bounded(payload)?;
    taskward_actors::pool::check_name("task", &task).map_err(|error| error.message)?;
    serde_path_to_error::deserialize(request).map_err(|error| crate::input_error::invalid_input(error).message)
}

/// The request as this node runs it. Its notice is the submitter's to give.
fn as_own(request: Request, origin: &Origin) -> Request {
    super::submit::for_node(request).with(|request| {
        request.session = Some(SESSION.into());
        request.idempotency_key = Some(origin.to_string());
        request.labels = origin.labels().into();
        (request.notify, request.queue) = (Some(false), true);
    })
}
