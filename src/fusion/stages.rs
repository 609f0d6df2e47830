//! A run's stages, in order. Each step checks the manifest first, so after a crash they are all simply run again.

use taskward::Conclusion;
use taskward_actors::shared::clean_text;

use super::attempts::{RESPONSE, STDERR};
use super::evaluation::Evaluation;
use super::manifest::{AttemptId, AttemptState, Failure, RunState, Stage};
use super::prompts::{self, Materials};
use super::report;
use super::run::{FusionRun, RunError};

const EVALUATOR: AttemptId = AttemptId::new(Stage::Evaluator, 1, 1);
const REPAIR: AttemptId = AttemptId::new(Stage::Evaluator, 1, 2);
const MERGER: AttemptId = AttemptId::new(Stage::Merger, 1, 1);
const SHOWN_STDERR_BYTES: usize = 2000;

impl FusionRun<'_> {
    pub async fn finish(mut self) -> Conclusion {
        let mut answer = String::new();
        if matches!(self.manifest.state, RunState::Running | RunState::Answered) {
            match self.answer().await {
                Ok(merged) => (self.manifest.state, answer) = (RunState::Answered, merged),
                Err(RunError::Stopped) => self.manifest.state = RunState::Stopped,
                Err(RunError::Failed(failure)) => {
                    (self.manifest.state, self.manifest.failure) = (RunState::Failed, Some(failure))
                }
            }
        }
        self.stop_children().await;
        match &self.manifest.failure {
            Some(failure) => self.failure_conclusion(failure).await,
            None => Conclusion::succeeded(answer),
        }
    }

    async fn answer(&mut self) -> Result<String, RunError> {
        let (question, boundary) = (self.input.question.clone(), self.manifest.boundary.clone());
        let candidates = [1, 2, 3].map(|slot| AttemptId::new(Stage::Candidates, slot, 1));
        self.call(&candidates, &prompts::candidate(&question)).await?;
        let mut answers = Vec::new();
        for (label, id) in self.manifest.labels.into_iter().zip(candidates) {
            answers.push((label, self.response(id).await?));
        }
        answers.sort();

        let materials = Materials { boundary: &boundary, question: &question, answers };
        let evaluation = match self.evaluate(EVALUATOR, &materials.evaluator()).await? {
            Ok(evaluation) => evaluation,
            Err(fault) => {
                let prompt = materials.repair(&self.response(EVALUATOR).await?, &fault);
                let repaired = self.evaluate(REPAIR, &prompt).await?;
                repaired.map_err(|fault| {
                    RunError::at(REPAIR, format!("its reply is still not valid after a repair: {fault}"))
                })?
            }
        };
        self.call(&[MERGER], &materials.merger(&evaluation)).await?;
        self.response(MERGER).await
    }

    /// The inner error is what is wrong with the reply.
    async fn evaluate(&mut self, id: AttemptId, prompt: &str) -> Result<Result<Evaluation, String>, RunError> {
        self.call(&[id], prompt).await?;
        let evaluation = Evaluation::read(&self.response(id).await?).map_err(|fault| fault.to_string());
        if let (Err(fault), Some(attempt)) = (&evaluation, self.manifest.attempt(id)) {
            (attempt.state, attempt.error) = (AttemptState::Invalid, Some(fault.clone()));
        }
        Ok(evaluation)
    }

    async fn response(&self, id: AttemptId) -> Result<String, RunError> {
        let read = self.task.read(&id.file(RESPONSE)).await.map_err(|error| RunError::at(id, error))?;
        let text = read.and_then(|bytes| String::from_utf8(bytes).ok());
        text.ok_or_else(|| RunError::at(id, "its response was removed from the folder, or damaged"))
    }

    /// The reason names the folder before the error, because a long reason is cut at its end.
    async fn failure_conclusion(&self, Failure { id, error }: &Failure) -> Conclusion {
        let reason = format!("{id}, kept in {}: {error}", self.task.folder().display());
        let stderr = self.task.read(&id.file(STDERR)).await.ok().flatten().unwrap_or_default();
        let stderr = report::without_reports(&String::from_utf8_lossy(&stderr));
        let start = stderr.ceil_char_boundary(stderr.len().saturating_sub(SHOWN_STDERR_BYTES));
        let end = clean_text(&stderr.as_bytes()[start..]);
        let output = if end.trim().is_empty() { String::new() } else { format!("The end of its stderr:\n{end}\n") };
        Conclusion::failed(reason, output)
    }
}
