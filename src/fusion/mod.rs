//! Fusion: three models answer a question, a blind judge compares them, and one answer is merged from the three.
//!
//! A run is a task that this coordinator runs, and each call of a model is a child of it.

mod attempts;
mod evaluation;
mod manifest;
mod prompts;
mod question;
mod report;
mod stages;
mod usage;

pub use manifest::Manifest;
pub use question::Question;
use taskward::{Conclusion, Coordination, Coordinator, Size, async_trait};

/// The `launcher` of a run.
pub const NAME: &str = "fusion";

// The longest prompt holds the question, three answers and an evaluation, and must fit a task's 1 MiB of stdin.
const MAX_QUESTION: Size = Size(256 << 10);
const MAX_RESPONSE: Size = Size(160 << 10);

pub struct Fusion;

#[async_trait]
impl Coordinator for Fusion {
    async fn run(&self, task: &Coordination) -> Conclusion {
        match stages::Run::resume(task).await {
            Ok(run) => run.finish().await,
            Err(error) => Conclusion::failed(format!("{error:#}"), ""),
        }
    }
}
