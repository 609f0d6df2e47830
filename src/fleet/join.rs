//! Joining the fleet, and joining it again after any failure.

use std::sync::Arc;
use std::time::Duration;

use async_nats::Subscriber;
use futures_util::FutureExt;
use taskward::{ErrorCode, Result};

use super::link::{PATIENCE, persist, unreachable};
use super::streams::Queue;
use super::wire::{self, Question};
use super::{Fleet, Node};

/// Only a namesake that hangs makes a start wait this long.
const NAMESAKE_PATIENCE: Duration = Duration::from_secs(1);
/// A fault that outlasts a join must not make a node spin.
const REJOIN_PAUSE: Duration = Duration::from_millis(100);

impl Fleet {
    pub(super) async fn run(self: Arc<Self>) {
        let (submitter, worker) = (self.clone(), self.clone());
        tokio::spawn(async move { submitter.look_out().await });
        let (mut mailbox, questions) = persist("join the fleet", || self.noting(self.join_first())).await;
        tokio::spawn(self.clone().answer_all(questions));
        tokio::spawn(async move {
            worker.finish_taking().await;
            futures_util::future::join_all(worker.settings.pools.iter().map(|pool| worker.work_for(pool))).await;
        });
        loop {
            self.joined.send_replace(Some(Ok(())));
            self.metrics.connected.set(1);
            let Err(error) = self.keep_reading(mailbox).await;
            tracing::warn!("cannot read this node's mail: {error}");
            self.joined.send_replace(None);
            self.metrics.connected.set(0);
            tokio::time::sleep(REJOIN_PAUSE).await;
            // NATS may have lost its streams, so all is made sure of again.
            mailbox =
                persist("join the fleet again", || self.link.await_up().then(|()| self.noting(self.join()))).await;
        }
    }

    async fn join_first(&self) -> Result<(Queue<'_>, Subscriber)> {
        self.check_name_is_free().await?;
        let mailbox = self.join().await?;
        let questions = self.link.client().await.subscribe(wire::ask_subject(&self.node, "*")).await;
        Ok((mailbox, questions.map_err(|error| unreachable(error.to_string()))?))
    }

    /// Mail comes first, so that a stop keeps its task from starting, and a result its task from being given up.
    async fn join(&self) -> Result<Queue<'_>> {
        self.ensure_streams().await?;
        self.enrol().await?;
        let mailbox = self.mailbox().await?;
        self.read_backlog(&mailbox).await.map(|()| mailbox)
    }

    /// Keeps a failure for those who ask why they cannot submit.
    async fn noting<T>(&self, step: impl Future<Output = Result<T>>) -> Result<T> {
        step.await.inspect_err(|error| drop(self.joined.send_replace(Some(Err(error.clone())))))
    }

    /// Two daemons with one name would read each other's mail.
    async fn check_name_is_free(&self) -> Result<()> {
        self.link.attempt(&self.node, async { Ok(()) }).await?;
        match self.ask::<Node>(&self.node, &Question::Load {}, NAMESAKE_PATIENCE).await {
            Ok(_) => {
                let advice = "give each its own `node` in [fleet]";
                Err(ErrorCode::Conflict.with(format!("another daemon is in the fleet as {:?}; {advice}", self.node)))
            }
            Err(error) if error.code == ErrorCode::Unreachable => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub(super) fn has_joined(&self) -> bool {
        matches!(*self.joined.borrow(), Some(Ok(())))
    }

    /// Gives a join that is under way, or about to be tried again, a moment to succeed.
    pub(super) async fn await_joined(&self) -> Result<()> {
        let mut joined = self.joined.subscribe();
        let has_joined = async {
            let may_pass = |last: &Option<Result<()>>| match last {
                Some(last) => last.as_ref().is_err_and(|error| error.code == ErrorCode::Unreachable),
                None => true,
            };
            let _ = tokio::time::timeout(2 * PATIENCE, joined.wait_for(|last| !may_pass(last))).await.map(drop);
            joined.borrow().clone().unwrap_or_else(|| Err(unreachable("NATS does not answer")))
        };
        self.link.attempt(&wire::ask_subject(&self.node, &self.node), has_joined).await
    }
}
