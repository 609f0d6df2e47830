//! Calling models: starting a child for each attempt, and keeping its output.

use anyhow::{Result, bail, ensure};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use taskward::{Coordination, Request, Size, Status, Stderr, Stdin, Stream, Task};

use super::manifest::{Attempt, AttemptId, AttemptState, Manifest, Stage};
use super::mentions;
use super::question::NAME;
use super::report::ModelReport;
use super::run::{FusionRun, RunError};
use crate::conversation::MODEL_CALL_VARIABLE;

const PROMPT: &str = "prompt";
pub const STDERR: &str = "stderr";
pub const RESPONSE: &str = "response";
const PARTIAL: &str = "partial";
/// The longest prompt holds the question, three answers and an evaluation, and must fit a task's 1 MiB of stdin.
const MAX_RESPONSE: Size = Size(160 << 10);
/// A child's two logs are read into memory.
const MAX_CHILD_OUTPUT: Size = Size(4 << 20);

impl FusionRun<'_> {
    /// Runs these attempts concurrently, and fails as soon as one of them does not answer.
    pub async fn call(&mut self, ids: &[AttemptId], prompt: &str) -> Result<(), RunError> {
        let (task, mut ends) = (self.task, FuturesUnordered::new());
        for &id in ids {
            if self.manifest.attempt(id).is_none()
                && let Err(error) = self.start_child(id, prompt).await
            {
                return Err(if task.is_stopping().await { RunError::Stopped } else { RunError::at(id, error) });
            }
            match self.manifest.attempt(id) {
                Some(Attempt { state: AttemptState::Running, task: child, .. }) => {
                    let child = child.clone();
                    ends.push(async move { (id, task.wait(&child).await) });
                }
                _ => self.check_answered(id)?,
            }
        }
        while let Some((id, ended)) = ends.next().await {
            self.record_end(id, ended, task.is_stopping().await).await;
            self.check_answered(id)?;
            self.save_progress().await.map_err(|error| RunError::at(id, error))?;
        }
        Ok(())
    }

    fn check_answered(&mut self, id: AttemptId) -> Result<(), RunError> {
        match self.manifest.attempt(id) {
            Some(Attempt { state: AttemptState::Answered | AttemptState::Invalid, .. }) => Ok(()),
            Some(Attempt { error: Some(error), .. }) => Err(RunError::at(id, error)),
            _ => Err(RunError::Stopped),
        }
    }

    /// If a crash comes between the start and the manifest's update, the idempotency key finds the same child.
    async fn start_child(&mut self, id: AttemptId, prompt: &str) -> Result<()> {
        let (task, models) = (self.task, &self.input.models);
        let (command, role) = match id.stage {
            Stage::Candidates => (&models.candidates[id.slot - 1], format!("candidate {}", id.slot)),
            Stage::Evaluator if id.attempt > 1 => (&models.evaluator, "evaluator, repair".into()),
            Stage::Evaluator => (&models.evaluator, "evaluator".into()),
            Stage::Merger => (&models.merger, "merger".into()),
        };
        let (run, prompt) = (task.request(), &*mentions::escaped_for(command, prompt));
        let session = task.supervisor().session(&task.supervisor().task(task.id()).await?.session).await?;
        let mut request = Request::shell(command);
        request.name = Some(format!("{NAME} {}: {role}", task.id()));
        (request.cwd, request.env, request.umask) = (run.cwd.clone(), run.env.clone(), run.umask);
        request.env.insert(MODEL_CALL_VARIABLE.to_owned(), "1".into());
        (request.stdin, request.stderr) = (Some(Stdin::text(prompt)), Some(Stderr::Separate));
        request.task_bytes = Some(session.task_bytes.min(MAX_CHILD_OUTPUT));

        task.write(&id.file(PROMPT), prompt).await?;
        let child = task.start(&id.key(), request).await?.id;
        let (command, files, state) = (command.clone(), vec![id.file(PROMPT)], AttemptState::Running);
        self.manifest.attempts.push(Attempt { id, task: child, command, state, error: None, files, report: None });
        self.save_progress().await
    }

    /// Stops the children that are left, and records their ends. No failure here changes the run's result.
    pub async fn stop_children(&mut self) {
        // The run's result is stored first. Otherwise, after a crash, a child that is stopped here would look like its cause.
        let _ = self.write_manifest().await;
        let _ = self.task.stop_children().await;
        let open = self.manifest.attempts.iter().filter(|attempt| attempt.state == AttemptState::Running);
        for (id, child) in open.map(|attempt| (attempt.id, attempt.task.clone())).collect::<Vec<_>>() {
            self.record_end(id, self.task.wait(&child).await, true).await;
        }
        if let Err(error) = self.write_manifest().await {
            tracing::warn!("the manifest of Fusion run {} is out of date: {error:#}", self.task.id());
        }
        let _ = self.task.show_progress(&self.manifest.progress()).await;
    }

    async fn record_end(&mut self, id: AttemptId, ended: taskward::Result<Task>, was_stopped: bool) {
        let Some(attempt) = self.manifest.attempt(id) else { return };
        let verdict = match &ended {
            Ok(child) => keep_and_check(self.task, attempt, child).await,
            Err(error) => Err(error.clone().into()),
        };
        (attempt.state, attempt.error) = match (verdict, ended) {
            (Ok(()), _) => (AttemptState::Answered, None),
            (_, Ok(child)) if was_stopped && child.started_at.is_none() => (AttemptState::NeverRan, None),
            (_, Ok(child)) if was_stopped && matches!(child.status, Status::Cancelled | Status::TimedOut) => {
                (AttemptState::Stopped, None)
            }
            (Err(error), _) => (AttemptState::Failed, Some(format!("{error:#}"))),
        };
    }

    async fn write_manifest(&mut self) -> Result<()> {
        self.manifest.sum_usage();
        Ok(self.task.write(Manifest::FILE, serde_json::to_string_pretty(&self.manifest)? + "\n").await?)
    }

    async fn save_progress(&mut self) -> Result<()> {
        self.write_manifest().await?;
        // Progress is not worth failing a run for.
        let _ = self.task.show_progress(&self.manifest.progress()).await;
        Ok(())
    }
}

/// Records a child's report and copies its output into the folder, whether or not it is an answer.
async fn keep_and_check(task: &Coordination, attempt: &mut Attempt, child: &Task) -> Result<()> {
    // Both are read before either is written, as making room for the one may evict the other.
    let (stdout, stderr) = (read_log(task, child, Stream::Stdout).await?, read_log(task, child, Stream::Stderr).await?);
    let report = ModelReport::find(&String::from_utf8_lossy(&stderr));
    attempt.report = report.as_ref().ok().cloned().flatten();
    let verdict = check(attempt.id, child, &stdout, report);
    let keep = async {
        for (kind, content) in [(if verdict.is_ok() { RESPONSE } else { PARTIAL }, stdout), (STDERR, stderr)] {
            task.write(&attempt.id.file(kind), content).await?;
            attempt.files.push(attempt.id.file(kind));
        }
        Ok(())
    };
    let kept = keep.await;
    verdict.and(kept)
}

fn check(id: AttemptId, child: &Task, answer: &[u8], report: Result<Option<ModelReport>>) -> Result<()> {
    match (child.status, child.reason.as_deref().unwrap_or_default()) {
        (Status::Succeeded, _) => {}
        (Status::Failed, reason) => bail!("{reason}"),
        (status, reason) => bail!("its task ended as {status}: {reason}"),
    }
    report?.map(|report| report.check(answer)).transpose()?;
    ensure!(answer.len() as u64 <= MAX_RESPONSE.0, "its answer is past the limit of {MAX_RESPONSE}");
    let Ok(text) = str::from_utf8(answer) else { bail!("its answer is not UTF-8") };
    // An empty reply of the evaluator counts as invalid, so the evaluator gets a second attempt.
    ensure!(id.stage == Stage::Evaluator || !text.trim().is_empty(), "it wrote no answer to stdout");
    Ok(())
}

async fn read_log(task: &Coordination, child: &Task, stream: Stream) -> Result<Vec<u8>> {
    let (mut reader, mut bytes) = (task.supervisor().read_stream(&child.id, stream, 0).await?, Vec::new());
    while let Some(piece) = reader.next().await? {
        bytes.extend_from_slice(&piece);
    }
    Ok(bytes)
}
