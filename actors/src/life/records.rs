//! What each step of a task's life does to its record.

use std::time::Duration;

use super::Ending;
use super::process::Facts;
use crate::model::{Attempt, Cause, Outcome, ProcessIdentity, PromptRecord, Record, Status, Task, Timestamp, text};

impl Record {
    /// Marks it as running its next attempt, in the boot with this id.
    pub fn begin_attempt(&mut self, boot_id: &str) {
        let now = Timestamp::now();
        self.task.status = Status::Running;
        self.task.waiting_for.clear();
        self.task.started_at.get_or_insert(now);
        (self.task.attempt, self.task.restart_at) = (self.task.attempt + 1, None);
        self.task.deadline = Some(now.after(self.timeout()));
        self.boot_id = Some(boot_id.to_owned());
    }

    /// Changes its timeout, which counts from the start of the attempt.
    pub fn set_timeout(&mut self, timeout_secs: u64) {
        let attempt_began = self.task.deadline.map(|deadline| deadline.before(self.timeout()));
        self.task.timeout_secs = timeout_secs;
        self.task.deadline = attempt_began.map(|start| start.after(self.timeout()));
    }

    /// Whether its `restart` asks for another attempt after this one.
    pub(super) fn restarts_after(&self, ended: &Task) -> bool {
        self.task.restart.is_some_and(|restart| restart.follows(ended))
    }

    /// The length of its present backoff.
    pub fn backoff(&self) -> Duration {
        self.task.restart.unwrap_or_default().pause(self.restarts.unwrap_or_default().streak)
    }

    /// The record for the backoff that follows an attempt.
    pub fn in_backoff_after(&self, ended: Task) -> Self {
        let ended = self.with_earlier_attempts(ended);
        let attempt = Attempt::of(&ended);
        let mut next = self.clone();
        next.restarts = Some(self.restarts.unwrap_or_default().after(&ended));
        // Its pane stays readable until the next attempt has opened its own.
        next.identity = ProcessIdentity { pane: self.identity.pane.clone(), ..ProcessIdentity::default() };
        next.prompt = PromptRecord::default();
        next.task = Task {
            needs_input: None,
            restart_at: Some(attempt.ended_at.after(next.backoff())),
            previous_attempt: Some(attempt),
            pid: None,
            deadline: None,
            capture_complete: ended.capture_complete,
            usage: ended.usage,
            ..next.task
        };
        next
    }

    /// Its final record, and its result.
    pub fn finished(&self, Ending { mut outcome, first_failure }: Ending) -> (Self, Outcome) {
        // A node has summed up the attempts of a pooled task already.
        if !self.is_pooled() {
            outcome.task = self.with_earlier_attempts(outcome.task);
        }
        outcome.task.waiting_for.clear();
        outcome.task.needs_input = None;
        outcome.task.reused_by.clone_from(&self.task.reused_by);
        (Self { task: outcome.task.clone(), first_failure, earlier_listeners: vec![], ..self.clone() }, outcome)
    }

    /// Adds to an attempt's result what earlier attempts left, and what has changed in the record since it began.
    fn with_earlier_attempts(&self, ended: Task) -> Task {
        let Task { timeout_secs, deadline, usage, capture_complete, .. } = self.task;
        Task {
            timeout_secs,
            deadline,
            progress: self.task.progress.clone(),
            folder: self.task.folder.clone(),
            capture_complete: capture_complete && ended.capture_complete,
            usage: usage.into_iter().chain(ended.usage).reduce(|sum, usage| sum.and(usage)),
            restart_at: None,
            ..ended
        }
    }
}

/// The result of a task that has no process to report on.
pub fn outcome_without_process(task: Task, cause: Cause) -> Outcome {
    let mut task = Task { unreachable: false, blocked_by: None, ..task };
    Facts::unlaunched(cause).conclude(&mut task);
    let output_cut = Some(task.bytes).filter(|&bytes| bytes > 0);
    Outcome::new(task, String::new(), output_cut)
}

/// The same result, put down to another cause.
pub(super) fn stopped_by(mut outcome: Box<Outcome>, cause: &Cause) -> Box<Outcome> {
    let task = &mut outcome.task;
    (task.status, task.cause, task.reason) =
        (cause.status, Some(cause.kind()), Some(text::abridged(&cause.reason, 500)));
    outcome
}
