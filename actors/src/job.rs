//! Work that an actor does beside its mailbox, and calls between actors.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::FutureExt;
use ractor::{ActorRef, Message};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use crate::model::{Error, Result};

/// A background future that ends with its owner.
pub type Job = AbortOnDropHandle<()>;

pub type Reply<T> = oneshot::Sender<Result<T>>;

pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Job {
    Job::new(tokio::spawn(work))
}

/// Sends messages to an actor without naming it, so that a part need not import the actor that owns it.
pub struct Sender<M>(Arc<dyn Fn(M) + Send + Sync>);

impl<M> Clone for Sender<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M: Send + 'static> Sender<M> {
    /// `wrap` turns each message into one of the actor's own.
    pub fn to<A: Message>(actor: &ActorRef<A>, wrap: impl Fn(M) -> A + Send + Sync + 'static) -> Self {
        let actor = actor.clone();
        Self(Arc::new(move |message| drop(actor.send_message(wrap(message)))))
    }

    /// A message to an actor that has ended is dropped.
    pub fn send(&self, message: M) {
        (self.0)(message);
    }

    /// Sends a message and waits for its reply.
    pub async fn ask<T>(&self, message: impl FnOnce(Reply<T>) -> M) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.send(message(reply));
        answer.await.unwrap_or_else(|_| Err(Error::shut_down()))
    }

    /// Sends `message` after `delay`, unless the job is dropped first.
    pub fn send_after(&self, delay: Duration, message: M) -> Job {
        let (sender, sleep) = (self.clone(), tokio::time::sleep(delay));
        spawn(async move {
            sleep.await;
            sender.send(message);
        })
    }

    /// Like [`spawn`], and a panic in `work` is sent as the message that `on_panic` makes.
    pub fn supervise(&self, on_panic: fn(String) -> M, work: impl Future<Output = ()> + Send + 'static) -> Job {
        let sender = self.clone();
        spawn(async move {
            if let Err(panic) = AssertUnwindSafe(work).catch_unwind().await {
                sender.send(on_panic(panic_message(&*panic)));
            }
        })
    }
}

pub fn panic_message(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("a panic with no message").to_owned()
}

/// Sends `message` after `delay`, unless the job is dropped first.
pub fn timer<M: Message>(actor: &ActorRef<M>, delay: Duration, message: M) -> Job {
    let (actor, sleep) = (actor.clone(), tokio::time::sleep(delay));
    spawn(async move {
        sleep.await;
        let _ = actor.send_message(message);
    })
}

/// Sends a message and waits for its reply.
pub async fn ask<M: Message, T>(actor: &ActorRef<M>, message: impl FnOnce(Reply<T>) -> M) -> Result<T> {
    let (reply, answer) = oneshot::channel();
    let _ = actor.send_message(message(reply));
    answer.await.unwrap_or_else(|_| Err(Error::shut_down()))
}

/// Answers a call. A caller that has gone away is no error.
pub fn answer<T>(reply: Reply<T>, result: Result<T>) {
    let _ = reply.send(result);
}

/// Runs `work` where it may block.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is ending, and this future with it.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// The pause before the next try, after `failures` in a row: from 10 ms, doubling up to `longest`, with jitter.
pub fn backoff(failures: u32, longest: Duration) -> Duration {
    let delays = ExponentialBuilder::new().with_min_delay(Duration::from_millis(10)).with_max_delay(longest / 2);
    delays.with_jitter().without_max_times().build().nth(failures.saturating_sub(1).min(32) as usize).unwrap_or(longest)
}

/// Repeats `attempt` until it works, for steps that fail only while the system is short of something.
pub async fn persist<T, E: std::fmt::Display, F: Future<Output = Result<T, E>>>(
    doing: &str,
    mut attempt: impl FnMut() -> F,
) -> T {
    let mut failures = 0;
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) if failures == 0 => tracing::warn!("cannot {doing}, and will try again: {error}"),
            Err(_) => {}
        }
        failures += 1;
        tokio::time::sleep(backoff(failures, Duration::from_secs(2))).await;
    }
}
