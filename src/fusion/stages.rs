//! A run from its question to its end. Each step looks in the manifest first, so the whole can be gone through again.

use anyhow::{Context, Result};
use taskward::{Conclusion, Coordination};
use taskward_actors::shared::clean_text;

use super::attempts::{Halt, RESPONSE, STDERR};
use super::evaluation::Evaluation;
use super::manifest::{AttemptState, Failure, Manifest, Place, RunState, Stage};
use super::prompts::{self, Dossier};
use super::question::Order;
use super::report;

const EVALUATOR: Place = Place::new(Stage::Evaluator, 1, 1);
const REPAIR: Place = Place::new(Stage::Evaluator, 1, 2);
const MERGER: Place = Place::new(Stage::Merger, 1, 1);
const SHOWN_STDERR_BYTES: usize = 2000;

pub struct Run<'a> {
    pub task: &'a Coordination,
    pub order: Order,
    pub manifest: Manifest,
}

impl<'a> Run<'a> {
    pub async fn resume(task: &'a Coordination) -> Result<Self> {
        let order = Order::of(task.request())?;
        let stored = task.read(Manifest::FILE).await?.map(|json| Manifest::read(&json)).transpose();
        let stored =
            stored.with_context(|| format!("cannot go on from {}", task.folder().join(Manifest::FILE).display()))?;
        Ok(Self { task, order, manifest: stored.unwrap_or_else(|| Manifest::new(task.id().clone())) })
    }

    pub async fn finish(mut self) -> Conclusion {
        let mut answer = String::new();
        if matches!(self.manifest.state, RunState::Running | RunState::Answered) {
            match self.answer().await {
                Ok(merged) => (self.manifest.state, answer) = (RunState::Answered, merged),
                Err(Halt::Stopped) => self.manifest.state = RunState::Stopped,
                Err(Halt::Failed(failure)) => {
                    (self.manifest.state, self.manifest.failure) = (RunState::Failed, Some(failure))
                }
            }
        }
        self.wind_up().await;
        match &self.manifest.failure {
            Some(failure) => self.explain(failure).await,
            None => Conclusion::succeeded(answer),
        }
    }

    async fn answer(&mut self) -> Result<String, Halt> {
        let (question, boundary) = (self.order.question.clone(), self.manifest.boundary.clone());
        let candidates = [1, 2, 3].map(|slot| Place::new(Stage::Candidates, slot, 1));
        self.call(&candidates, &prompts::candidate(&question)).await?;
        let mut answers = Vec::new();
        for (label, place) in self.manifest.labels.into_iter().zip(candidates) {
            answers.push((label, self.response(place).await?));
        }
        answers.sort();

        let dossier = Dossier { boundary: &boundary, question: &question, answers };
        let evaluation = match self.evaluate(EVALUATOR, &dossier.evaluator()).await? {
            Ok(evaluation) => evaluation,
            Err(fault) => {
                let prompt = dossier.repair(&self.response(EVALUATOR).await?, &fault);
                let repaired = self.evaluate(REPAIR, &prompt).await?;
                repaired.map_err(|fault| {
                    Halt::at(REPAIR, format!("its reply is still not valid after a repair: {fault}"))
                })?
            }
        };
        self.call(&[MERGER], &dossier.merger(&evaluation)).await?;
        self.response(MERGER).await
    }

    /// The inner error is what is wrong with the reply.
    async fn evaluate(&mut self, place: Place, prompt: &str) -> Result<Result<Evaluation, String>, Halt> {
        self.call(&[place], prompt).await?;
        let evaluation = Evaluation::read(&self.response(place).await?).map_err(|fault| fault.to_string());
        if let (Err(fault), Some(attempt)) = (&evaluation, self.manifest.attempt(place)) {
            (attempt.state, attempt.error) = (AttemptState::Invalid, Some(fault.clone()));
        }
        Ok(evaluation)
    }

    async fn response(&self, place: Place) -> Result<String, Halt> {
        let read = self.task.read(&place.file(RESPONSE)).await.map_err(|error| Halt::at(place, error))?;
        let text = read.and_then(|bytes| String::from_utf8(bytes).ok());
        text.ok_or_else(|| Halt::at(place, "its response was removed from the folder, or damaged"))
    }

    /// The folder comes before the error, which may be cut to fit a reason.
    async fn explain(&self, Failure { place, error }: &Failure) -> Conclusion {
        let reason = format!("{place}, kept in {}: {error}", self.task.folder().display());
        let stderr = self.task.read(&place.file(STDERR)).await.ok().flatten().unwrap_or_default();
        let stderr = report::without_reports(&String::from_utf8_lossy(&stderr));
        let start = stderr.ceil_char_boundary(stderr.len().saturating_sub(SHOWN_STDERR_BYTES));
        let end = clean_text(&stderr.as_bytes()[start..]);
        let output = if end.trim().is_empty() { String::new() } else { format!("The end of its stderr:\n{end}\n") };
        Conclusion::failed(reason, output)
    }
}
