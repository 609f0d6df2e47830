//! Calling models: starting a child for each attempt, and filing what it leaves.

use std::fmt::Display;

use anyhow::{Result, bail, ensure};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use taskward::{Coordination, Request, Size, Status, Stderr, Stdin, Stream, Task};

use super::manifest::{Attempt, AttemptState, Failure, Manifest, Place, Stage};
use super::report::Report;
use super::stages::Run;
use super::{MAX_RESPONSE, NAME};

const PROMPT: &str = "prompt";
pub const STDERR: &str = "stderr";
pub const RESPONSE: &str = "response";
const PARTIAL: &str = "partial";
/// A child's two logs are read into memory.
const MAX_CHILD_OUTPUT: Size = Size(4 << 20);

/// Why a run goes no further.
pub enum Halt {
    Stopped,
    Failed(Failure),
}

impl Halt {
    pub fn at(place: Place, error: impl Display) -> Self {
        Self::Failed(Failure { place, error: format!("{error:#}") })
    }
}

impl Run<'_> {
    /// Has these attempts answer side by side, and gives up at the first that does not.
    pub async fn call(&mut self, places: &[Place], prompt: &str) -> Result<(), Halt> {
        let (task, mut ends) = (self.task, FuturesUnordered::new());
        for &place in places {
            if self.manifest.attempt(place).is_none()
                && let Err(error) = self.begin(place, prompt).await
            {
                return Err(if task.is_stopping().await { Halt::Stopped } else { Halt::at(place, error) });
            }
            match self.manifest.attempt(place) {
                Some(Attempt { state: AttemptState::Running, task: child, .. }) => {
                    let child = child.clone();
                    ends.push(async move { (place, task.wait(&child).await) });
                }
                _ => self.go_on_after(place)?,
            }
        }
        while let Some((place, ended)) = ends.next().await {
            self.file(place, ended, task.is_stopping().await).await;
            self.go_on_after(place)?;
            self.save().await.map_err(|error| Halt::at(place, error))?;
        }
        Ok(())
    }

    fn go_on_after(&mut self, place: Place) -> Result<(), Halt> {
        match self.manifest.attempt(place) {
            Some(Attempt { state: AttemptState::Answered | AttemptState::Invalid, .. }) => Ok(()),
            Some(Attempt { error: Some(error), .. }) => Err(Halt::at(place, error)),
            _ => Err(Halt::Stopped),
        }
    }

    /// After a crash between the start and the manifest, the key finds the same child.
    async fn begin(&mut self, place: Place, prompt: &str) -> Result<()> {
        let (task, models) = (self.task, &self.order.models);
        let (command, role) = match place.stage {
            Stage::Candidates => (&models.candidates[place.slot - 1], format!("candidate {}", place.slot)),
            Stage::Evaluator if place.attempt > 1 => (&models.evaluator, "evaluator, repair".into()),
            Stage::Evaluator => (&models.evaluator, "evaluator".into()),
            Stage::Merger => (&models.merger, "merger".into()),
        };
        let run = task.request();
        let session = task.supervisor().session(&task.supervisor().task(task.id()).await?.session).await?;
        let mut request = Request::shell(command);
        request.name = Some(format!("{NAME} {}: {role}", task.id()));
        (request.cwd, request.env, request.umask) = (run.cwd.clone(), run.env.clone(), run.umask);
        (request.stdin, request.stderr) = (Some(Stdin::text(prompt)), Some(Stderr::Separate));
        request.task_bytes = Some(session.task_bytes.min(MAX_CHILD_OUTPUT));

        task.write(&place.file(PROMPT), prompt).await?;
        let child = task.start(&place.key(), request).await?.id;
        let (command, files, state) = (command.clone(), vec![place.file(PROMPT)], AttemptState::Running);
        self.manifest.attempts.push(Attempt { place, task: child, command, state, error: None, files, report: None });
        self.save().await
    }

    /// Stops the children that are left, and files them too. The run's result stands whatever fails here.
    pub async fn wind_up(&mut self) {
        // First, so that after a crash no child that is stopped here is taken for the cause.
        let _ = self.store().await;
        let _ = self.task.stop_children().await;
        let open = self.manifest.attempts.iter().filter(|attempt| attempt.state == AttemptState::Running);
        for (place, child) in open.map(|attempt| (attempt.place, attempt.task.clone())).collect::<Vec<_>>() {
            self.file(place, self.task.wait(&child).await, true).await;
        }
        if let Err(error) = self.store().await {
            tracing::warn!("the manifest of Fusion run {} is out of date: {error:#}", self.task.id());
        }
        let _ = self.task.show_progress(&self.manifest.progress()).await;
    }

    async fn file(&mut self, place: Place, ended: taskward::Result<Task>, was_stopped: bool) {
        let Some(attempt) = self.manifest.attempt(place) else { return };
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

    async fn store(&mut self) -> Result<()> {
        self.manifest.sum_usage();
        Ok(self.task.write(Manifest::FILE, serde_json::to_string_pretty(&self.manifest)? + "\n").await?)
    }

    async fn save(&mut self) -> Result<()> {
        self.store().await?;
        // Progress is not worth failing a run for.
        let _ = self.task.show_progress(&self.manifest.progress()).await;
        Ok(())
    }
}

/// Notes a child's report and copies its output into the folder, whether or not it is an answer.
async fn keep_and_check(task: &Coordination, attempt: &mut Attempt, child: &Task) -> Result<()> {
    // Both are read before either is written, as making room for the one may evict the other.
    let (stdout, stderr) = (log(task, child, Stream::Stdout).await?, log(task, child, Stream::Stderr).await?);
    let report = Report::find(&String::from_utf8_lossy(&stderr));
    attempt.report = report.as_ref().ok().cloned().flatten();
    let verdict = check(attempt.place, child, &stdout, report);
    let keep = async {
        for (kind, content) in [(if verdict.is_ok() { RESPONSE } else { PARTIAL }, stdout), (STDERR, stderr)] {
            task.write(&attempt.place.file(kind), content).await?;
            attempt.files.push(attempt.place.file(kind));
        }
        Ok(())
    };
    let kept = keep.await;
    verdict.and(kept)
}

fn check(place: Place, child: &Task, answer: &[u8], report: Result<Option<Report>>) -> Result<()> {
    match (child.status, child.reason.as_deref().unwrap_or_default()) {
        (Status::Succeeded, _) => {}
        (Status::Failed, reason) => bail!("{reason}"),
        (status, reason) => bail!("its task ended as {status}: {reason}"),
    }
    report?.map(|report| report.check(answer)).transpose()?;
    ensure!(answer.len() as u64 <= MAX_RESPONSE.0, "its answer is past the limit of {MAX_RESPONSE}");
    let Ok(text) = str::from_utf8(answer) else { bail!("its answer is not UTF-8") };
    // The evaluator's empty reply is an invalid one, and gets its repair.
    ensure!(place.stage == Stage::Evaluator || !text.trim().is_empty(), "it wrote no answer to stdout");
    Ok(())
}

async fn log(task: &Coordination, child: &Task, stream: Stream) -> Result<Vec<u8>> {
    let (mut reader, mut bytes) = (task.supervisor().read_stream(&child.id, stream, 0).await?, Vec::new());
    while let Some(piece) = reader.next().await? {
        bytes.extend_from_slice(&piece);
    }
    Ok(bytes)
}
