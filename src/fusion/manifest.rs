//! The record of a run, from which it continues after a crash. It is a stored format: add fields with defaults only.

use std::fmt;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use taskward::TaskId;
use taskward_actors::shared::random_token;

use super::report::ModelReport;
use super::usage::Usage;

const VERSION: u32 = 1;

/// All that a Fusion run has done so far.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Manifest {
    /// The format's version.
    version: u32,
    /// The run's task.
    task: TaskId,
    pub state: RunState,
    /// The letter under which each candidate was judged, in the order of the configuration.
    pub labels: [Label; 3],
    /// The random suffix of the tags in the prompts.
    pub boundary: String,
    pub attempts: Vec<Attempt>,
    pub failure: Option<Failure>,
    /// The sums over all attempts. A figure is null unless every attempt reported it.
    usage: Usage,
    /// The sums of what was reported.
    usage_at_least: Usage,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Running,
    Answered,
    Failed,
    Stopped,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Label {
    A,
    B,
    C,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Candidates,
    Evaluator,
    Merger,
}

/// Identifies one call of a model within a run.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AttemptId {
    pub stage: Stage,
    /// A candidate's position in the configuration, from 1. The other stages have only slot 1.
    pub slot: usize,
    /// 1, or 2 for the evaluator's repair.
    pub attempt: usize,
}

/// One call of a model.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    #[serde(flatten)]
    pub id: AttemptId,
    /// The child's task.
    pub task: TaskId,
    pub command: String,
    pub state: AttemptState,
    /// What was wrong with it.
    pub error: Option<String>,
    /// Its files in the run's folder.
    pub files: Vec<String>,
    pub report: Option<ModelReport>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AttemptState {
    /// Queued or running.
    Running,
    Answered,
    /// The evaluator answered, and its reply does not fit the schema.
    Invalid,
    Failed,
    /// Stopped with the run, or because another failed.
    Stopped,
    /// Stopped while it was queued, so it used nothing.
    NeverRan,
}

/// Where a run failed, and why.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    #[serde(flatten)]
    pub id: AttemptId,
    pub error: String,
}

impl AttemptId {
    pub const fn new(stage: Stage, slot: usize, attempt: usize) -> Self {
        Self { stage, slot, attempt }
    }

    pub fn key(self) -> String {
        format!("{}-{}.{}", self.stage, self.slot, self.attempt)
    }

    pub fn file(self, kind: &str) -> String {
        format!("{}.{kind}.txt", self.key())
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stage {}, slot {}, attempt {}", self.stage, self.slot, self.attempt)
    }
}

impl Manifest {
    pub const FILE: &str = "manifest.json";

    pub fn new(task: TaskId) -> Self {
        let mut labels = [Label::A, Label::B, Label::C];
        fastrand::shuffle(&mut labels);
        let (attempts, failure, usage, usage_at_least) = Default::default();
        let boundary = random_token()[..8].to_owned();
        Self {
            version: VERSION,
            task,
            state: RunState::Running,
            labels,
            boundary,
            attempts,
            failure,
            usage,
            usage_at_least,
        }
    }

    pub fn read(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let Versioned { version } = serde_json::from_slice(json).context("it is damaged")?;
        ensure!(version == VERSION, "it has version {version}, and this Taskward reads only {VERSION}");
        serde_json::from_slice(json).context("it is damaged")
    }

    pub fn attempt(&mut self, id: AttemptId) -> Option<&mut Attempt> {
        self.attempts.iter_mut().find(|attempt| attempt.id == id)
    }

    fn calls(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(|attempt| attempt.state != AttemptState::NeverRan)
    }

    pub fn sum_usage(&mut self) {
        let usage = |attempt: &Attempt| attempt.report.as_ref().and_then(|report| report.usage).unwrap_or_default();
        let each: Vec<Usage> = self.calls().map(usage).collect();
        (self.usage, self.usage_at_least) = (Usage::of_all(&each), Usage::at_least(&each));
    }

    /// The progress line. It depends only on the manifest, so a resumed run does not seem to start over.
    pub fn progress(&self) -> String {
        let last = self.attempts.last().map_or(AttemptId::new(Stage::Candidates, 1, 1), |attempt| attempt.id);
        let ending = match (self.state, last.stage) {
            (RunState::Running, Stage::Candidates) => {
                let answered = self.attempts.iter().filter(|attempt| attempt.state == AttemptState::Answered).count();
                return format!("candidates: {answered} of 3 have answered");
            }
            (RunState::Running, Stage::Evaluator) if last.attempt == 1 => {
                return "evaluator: comparing the answers".into();
            }
            (RunState::Running, Stage::Evaluator) => return "evaluator: repairing an invalid reply".into(),
            (RunState::Running, Stage::Merger) => return "merger: writing the answer".into(),
            (RunState::Answered, _) => "answered".into(),
            (RunState::Failed, last) => format!("failed in {}", self.failure.as_ref().map_or(last, |f| f.id.stage)),
            (RunState::Stopped, last) => format!("stopped in {last}"),
        };
        format!("{ending}; attempts: {}, {}", self.calls().count(), self.usage.describe(&self.usage_at_least))
    }
}
