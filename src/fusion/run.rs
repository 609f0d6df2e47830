//! The state of a run. `stages` and `attempts` add the methods that advance it.

use std::fmt::Display;

use anyhow::{Context, Result};
use taskward::Coordination;

use super::manifest::{AttemptId, Failure, Manifest};
use super::question::RunInput;

pub struct FusionRun<'a> {
    pub task: &'a Coordination,
    pub input: RunInput,
    pub manifest: Manifest,
}

/// Why a run ends without an answer.
pub enum RunError {
    Stopped,
    Failed(Failure),
}

impl RunError {
    pub fn at(id: AttemptId, error: impl Display) -> Self {
        Self::Failed(Failure { id, error: format!("{error:#}") })
    }
}

impl<'a> FusionRun<'a> {
    /// Continues from the stored manifest, if there is one.
    pub async fn resume(task: &'a Coordination) -> Result<Self> {
        let input = RunInput::from_request(task.request())?;
        let stored = task.read(Manifest::FILE).await?.map(|json| Manifest::read(&json)).transpose();
        let stored =
            stored.with_context(|| format!("cannot go on from {}", task.folder().join(Manifest::FILE).display()))?;
        Ok(Self { task, input, manifest: stored.unwrap_or_else(|| Manifest::new(task.id().clone())) })
    }
}
