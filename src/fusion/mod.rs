//! Fusion: three models answer a question, a blind judge compares them, and one answer is merged from the three.
//!
//! A run is one task, which this coordinator drives. Each call of a model is a child task of the run.

mod attempts;
mod evaluation;
mod manifest;
mod mentions;
mod prompts;
mod question;
mod report;
mod run;
mod stages;
mod usage;

pub use manifest::Manifest;
pub use question::{NAME, Question};
use taskward::{Conclusion, Coordination, Coordinator, async_trait};

pub struct Fusion;

#[async_trait]
impl Coordinator for Fusion {
    async fn run(&self, task: &Coordination) -> Conclusion {
        match run::FusionRun::resume(task).await {
            Ok(run) => run.finish().await,
            Err(error) => Conclusion::failed(format!("{error:#}"), ""),
        }
    }
}
