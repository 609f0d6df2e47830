//! What a task actor owns.

use std::sync::Arc;

use ractor::ActorRef;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::message::{Message, StartAnswer, TaskReport};
use crate::attempt::Runner;
use crate::context::Context;
use crate::feed::Feed;
use crate::job::{Job, Reply, Sender, answer};
use crate::life::Life;
use crate::meter::Meter;
use crate::model::{Cause, Event, Record, Request, Task};

pub struct TaskState {
    pub myself: ActorRef<Message>,
    pub context: Arc<Context>,
    pub registry: Sender<TaskReport>,
    /// Its feed holds the task's record.
    pub meter: Meter,
    pub life: Life,
    pub attempt: Option<Attempt>,
    /// How many attempts this actor has begun.
    pub attempts: u64,
    /// When the last one ended, which a backoff counts from.
    pub attempt_ended_at: Option<Instant>,
    pub watch: Option<RunningWatch>,
    /// Kept for a first launch that follows at once. A queued task's is read from the store.
    pub request: Option<Box<Request>>,
    /// Starts that are answered once the command runs.
    pub waiting_starts: Vec<Reply<StartAnswer>>,
    pub retries: Retries,
    /// The timer of its backoff.
    pub backoff: Option<Job>,
    /// The timer of its next heartbeat.
    pub heartbeat: Option<Job>,
}

pub enum Attempt {
    Local { runner: Box<Runner>, room_requests: Vec<Job> },
    Remote(Remote),
}

/// A task that is with a pool.
#[derive(Default)]
pub struct Remote {
    pub stop: Option<Cause>,
    /// Sends its request, or its stop, until that has worked.
    pub sending: Option<Job>,
    pub detach_timer: Option<Job>,
}

pub struct RunningWatch {
    /// Tells the watch that the task has ended.
    pub task_ended: Option<oneshot::Sender<Task>>,
    pub _job: Job,
}

/// What the store has refused.
#[derive(Default)]
pub struct Retries {
    /// How many writes in a row.
    pub failures: u32,
    pub timer: Option<Job>,
    /// Its `task.started`, which goes into the store before any later event.
    pub launch_event: Option<Box<Event>>,
    pub launch_timer: Option<Job>,
}

impl TaskState {
    pub fn feed(&self) -> &Feed {
        &self.meter.feed
    }

    pub fn record(&self) -> Arc<Record> {
        self.feed().record()
    }

    /// The task as callers see it now.
    pub fn task(&self) -> Task {
        self.feed().now().task()
    }

    pub fn runner(&mut self) -> Option<&mut Runner> {
        match &mut self.attempt {
            Some(Attempt::Local { runner, .. }) => Some(runner),
            _ => None,
        }
    }

    pub fn answer_starts(&mut self, hints: &[String]) {
        for reply in std::mem::take(&mut self.waiting_starts) {
            answer(reply, Ok(StartAnswer { task: self.task(), hints: hints.to_vec() }));
        }
    }
}
