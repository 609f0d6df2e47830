//! What a wait and a start return.

use serde::{Deserialize, Serialize};

use super::{ErrorExcerpt, Task, Untold};

/// A task with the end of its output: what a wait returns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Outcome {
    /// The task.
    #[serde(flatten)]
    pub task: Task,
    /// The last `notice_chars` characters of its output, cleaned.
    pub output: String,
    /// The bytes of log before `output`, if there are any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_cut: Option<u64>,
    /// If it did not succeed: the passages from before `output` that best explain why, in the log's order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<ErrorExcerpt>,
    /// Sentences about how it ended that its author should read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hints: Vec<String>,
    /// Only after a wait for a pattern or a port: whether all that it waited for came about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready: Option<bool>,
    /// The first line that matched the wait's pattern, cut to 500 characters around the match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub matched: Option<String>,
    /// After a wait for a port: the one that was ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    /// After a wait for a port: who listens on it, if that is not this task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listener: Option<String>,
    /// Matches of its watch that had not been reported when the task ended.
    #[serde(flatten)]
    pub untold: Untold,
}

impl Outcome {
    pub(crate) fn new(task: Task, output: String, output_cut: Option<u64>) -> Self {
        let (errors, hints, untold) = Default::default();
        Self { task, output, output_cut, errors, hints, ready: None, matched: None, port: None, listener: None, untold }
    }
}

/// What a start returns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Started {
    /// The task.
    #[serde(flatten)]
    pub task: Task,
    /// True if `reuse` found this task, so that nothing was started.
    #[serde(default)]
    pub reused: bool,
    /// Sentences about the request that its author should read.
    pub hints: Vec<String>,
    /// The end of the output, after an attached start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// The bytes of log before `output`, if there are any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_cut: Option<u64>,
    /// If it did not succeed: the passages from before `output` that best explain why, in the log's order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<ErrorExcerpt>,
}

impl Started {
    pub(crate) fn of(task: Task, hints: Vec<String>) -> Self {
        Self { task, reused: false, hints, output: None, output_cut: None, errors: vec![] }
    }

    /// The same start, with what a wait has returned since.
    #[doc(hidden)]
    #[must_use]
    pub fn with_outcome(self, Outcome { task, output, output_cut, errors, hints, .. }: Outcome) -> Self {
        Self {
            task,
            hints: [self.hints, hints].concat(),
            output: Some(output),
            output_cut,
            errors,
            reused: self.reused,
        }
    }
}
