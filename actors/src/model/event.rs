use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{DEFAULT_SESSION, ErrorExcerpt, Outcome, Status, Task, Timestamp, Untold, random_token};

/// Something that happened, as deliveries and the inbox tell it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Event {
    /// Unique, and the same each time the event is sent. Receivers drop repeats by it.
    pub id: String,
    /// Its place among this supervisor's events. It only grows.
    pub seq: u64,
    /// What happened.
    #[serde(rename = "type")]
    pub kind: EventKind,
    /// When it was recorded.
    pub time: Timestamp,
    /// The session it belongs to.
    pub session: String,
    /// The task, in a `task.*` event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<Task>,
    /// The turn, in a `turn.finished` event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<Turn>,
    /// The end of the task's output, cleaned and with secrets masked. In a `task.matched` event, the matching lines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// The bytes of log before `output`, if there are any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_cut: Option<u64>,
    /// If it did not succeed: the passages from before `output` that best explain why, in the log's order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<ErrorExcerpt>,
    /// Sentences about how it ended that its author should read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hints: Vec<String>,
    /// What the task's watch has not shown.
    #[serde(flatten)]
    pub untold: Untold,
}

/// The kinds of [`Event`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum EventKind {
    /// A task's command was launched for the first time.
    #[serde(rename = "task.started")]
    TaskStarted,
    /// Lines of a running task's output matched its `watch`.
    #[serde(rename = "task.matched")]
    TaskMatched,
    /// A running task seems to wait for input. Its `needs_input` has the prompt.
    #[serde(rename = "task.needs_input")]
    TaskNeedsInput,
    /// A task with `heartbeat_secs` is still running. `output` is what it has logged since the last such event.
    #[serde(rename = "task.heartbeat")]
    TaskHeartbeat,
    /// A task's `progress` changed. Only the event stream gets it.
    #[serde(rename = "task.progressed")]
    TaskProgressed,
    /// An attempt has ended, and another follows after a backoff.
    #[serde(rename = "task.restarting")]
    TaskRestarting,
    /// A task has ended. Each task has exactly one.
    #[serde(rename = "task.finished")]
    TaskFinished,
    /// A task that this event's session had reused has ended. It follows the `task.finished` of the task's owner.
    #[serde(rename = "reused_task.finished")]
    ReusedTaskFinished,
    /// A host reported the end of an agent's turn.
    #[serde(rename = "turn.finished")]
    TurnFinished,
    /// A trial of a delivery. It is never stored.
    #[serde(rename = "delivery.test")]
    DeliveryTest,
    /// A kind that only a newer release knows.
    #[serde(other, rename = "unknown")]
    Unknown,
}

impl EventKind {
    /// Whether an event of this kind can come with a notice in the inbox.
    pub(crate) fn has_notice(self) -> bool {
        matches!(
            self,
            Self::TaskFinished
                | Self::ReusedTaskFinished
                | Self::TaskMatched
                | Self::TaskNeedsInput
                | Self::TaskHeartbeat
        )
    }
}

impl fmt::Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// An agent's turn that has ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Turn {
    /// The agent's session. Default: `default`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// What the turn did. It is cut at 2,000 characters.
    pub summary: String,
    /// How long it took.
    #[cfg_attr(feature = "schema", schemars(range(min = 0)))]
    pub duration_secs: f64,
    /// Whether it ended in an error.
    pub failed: bool,
    /// How often it called a model, if the host knows. A successful turn with none is not told.
    pub model_calls: Option<u32>,
}

impl Event {
    /// An event with no subject yet. The store gives it its `seq`.
    pub(crate) fn new(kind: EventKind, session: Option<&str>) -> Self {
        Self {
            id: format!("evt_{}", random_token()),
            seq: 0,
            kind,
            time: Timestamp::now(),
            session: session.unwrap_or(DEFAULT_SESSION).to_owned(),
            task: None,
            turn: None,
            output: None,
            output_cut: None,
            errors: vec![],
            hints: vec![],
            untold: Untold::default(),
        }
    }

    pub(crate) fn about(kind: EventKind, task: &Task) -> Self {
        let mut shown = task.clone();
        shown.command = shown.masked_command.take().unwrap_or(shown.command);
        Self { task: Some(shown), ..Self::new(kind, Some(&task.session)) }
    }

    /// An event that carries the result of a task, or of one attempt.
    pub(crate) fn of_outcome(kind: EventKind, outcome: Outcome) -> Self {
        let Outcome { task, output, output_cut, errors, hints, untold, .. } = outcome;
        Self { output: Some(output), output_cut, errors, hints, untold, ..Self::about(kind, &task) }
    }

    /// The copy of a `task.finished` event for a session that had reused the task.
    pub(crate) fn for_reuser(&self, session: &str) -> Self {
        let Self { id, session, kind, .. } = Self::new(EventKind::ReusedTaskFinished, Some(session));
        Self { id, session, kind, ..self.clone() }
    }

    /// The result that a `task.finished` event carries.
    pub(crate) fn into_outcome(self) -> Option<Outcome> {
        let Self { kind, task, output, output_cut, errors, hints, untold, .. } = self;
        let task = task.filter(|_| kind == EventKind::TaskFinished)?;
        Some(Outcome { errors, hints, untold, ..Outcome::new(task, output.unwrap_or_default(), output_cut) })
    }

    /// Whether it tells of a turn that failed, or of a task that ended other than by success or on request.
    /// A restart counts as its attempt's ending does.
    pub fn is_error(&self) -> bool {
        let attempt = self.task.as_ref().and_then(|task| task.previous_attempt.as_ref());
        if let (EventKind::TaskRestarting, Some(attempt)) = (self.kind, attempt) {
            return attempt.status != Status::Succeeded;
        }
        let went_wrong = |status: Status| status.is_final() && !matches!(status, Status::Succeeded | Status::Cancelled);
        self.task.as_ref().is_some_and(|task| went_wrong(task.status)) || self.turn.as_ref().is_some_and(|t| t.failed)
    }

    /// How long its task or turn had run.
    pub fn duration(&self) -> Option<Duration> {
        match (&self.task, &self.turn) {
            (Some(task), _) => Some(task.ended_at.unwrap_or(self.time).since(task.started_at?)),
            (None, turn) => Duration::try_from_secs_f64(turn.as_ref()?.duration_secs).ok(),
        }
    }
}
