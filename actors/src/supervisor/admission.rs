//! The part of a start that may have to wait: for the file system, the store or the janitor. It runs in the caller's own
//! future, so that it delays nobody else.

use std::collections::HashSet;
use std::path::PathBuf;

use tokio::sync::{OwnedMutexGuard, oneshot};

use super::Supervisor;
use super::folder_check::check_folder;
use super::lookup::Found;
use crate::feed::{End, Watcher};
use crate::janitor;
use crate::launcher::Launcher;
use crate::matching::Patterns;
use crate::model::{Error, ErrorCode, Request, Result, Started, Status, Stdin, Task, TaskId};
use crate::os::inherited;
use crate::redact::Redactor;
use crate::registry::{Admission, Live, Message, Obstacle, Query, Submission};
use crate::task::{self, Attachment, Repeat, StartAnswer};

/// A task that is recorded, and is queued or running or has ended.
pub struct Accepted {
    pub started: Started,
    /// `None` for a repeated start of a task that is final.
    pub watcher: Option<Watcher>,
    /// Only for an attached start of a task that has not been handed back.
    pub attachment: Option<Attachment>,
}

impl Supervisor {
    pub(super) async fn admit(&self, request: Request, attached: bool) -> Result<Accepted> {
        let accepted = Box::pin(self.check_and_submit(request, attached)).await;
        accepted.inspect_err(|error| self.context().metrics.rejected.count(error.code))
    }

    async fn check_and_submit(&self, request: Request, attached: bool) -> Result<Accepted> {
        let mut request = Box::new(request.checked(&self.context().limits)?);
        let mut canonical_cwd = None;
        if request.pool.is_none() {
            canonical_cwd = check_folder(self.context(), request.folder()).await?;
            self.context().launchers.check_installed(&request).await?;
            self.keep_stdin_of_service_open(&mut request);
        }
        if !request.watch.is_empty() {
            Patterns::compile("watch", request.watch.clone()).await?;
        }
        let hints = match &request.pool {
            Some(pool) => self.check_pool(pool, &request).await?,
            None => inherited::shortfalls(&request),
        };
        let mut accepted = self.submit_once(request, canonical_cwd, attached).await?;
        accepted.started.hints.extend(hints);
        if accepted.started.task.pool.is_some() {
            self.await_sending(&mut accepted.started, accepted.watcher.as_mut()).await;
        }
        Ok(accepted)
    }

    /// Many watchers quit at the end of their input.
    fn keep_stdin_of_service_open(&self, request: &mut Request) {
        let is_wanted = request.service && request.stdin.is_none() && request.pty.is_none();
        let takes_input = |(_, launcher): (&str, &dyn Launcher)| launcher.wires_streams() && !launcher.coordinates();
        if is_wanted && self.context().launchers.choose(request).is_ok_and(takes_input) {
            request.stdin = Some(Stdin::open());
        }
    }

    /// Returns the earlier task if the request repeats an idempotency key.
    async fn submit_once(
        &self,
        request: Box<Request>,
        canonical_cwd: Option<PathBuf>,
        attached: bool,
    ) -> Result<Accepted> {
        let Some(key) = request.idempotency_key.clone() else {
            return self.submit(request, canonical_cwd, attached, None).await;
        };
        let session = request.session_name().to_owned();
        let key_lock = self.context().idempotency_keys.lock((session.clone(), key.clone())).await;
        loop {
            self.query(Query::CheckOpen).await?;
            let (session, key) = (session.clone(), key.clone());
            let first = self.context().store.read(move |db| db.task_by_key(&session, &key)).await?;
            let Some(first) = first else { return self.submit(request, canonical_cwd, attached, Some(key_lock)).await };
            if first.status.is_final() {
                return Ok(Accepted { started: Started::of(first, vec![]), watcher: None, attachment: None });
            }
            let Some(mut live) = self.live(&first.id).await? else {
                // It has just ended, or else a shutdown has let go of it, which this reports.
                self.find_again(&first.id).await?;
                continue;
            };
            match live.actor.ask(|reply| task::Message::Repeat { attached, reply }).await.transpose()? {
                Some(Repeat::Joined { answer, attachment }) => {
                    drop(key_lock);
                    return await_launch(live, answer, attachment).await;
                }
                // If it turns out never to have run, its key is freed and this request starts it.
                Some(Repeat::Abandoned) | None => drop(live.watcher.end_within(None).await),
            }
        }
    }

    async fn submit(
        &self,
        request: Box<Request>,
        canonical_cwd: Option<PathBuf>,
        attached: bool,
        key_lock: Option<OwnedMutexGuard<()>>,
    ) -> Result<Accepted> {
        // The mailboxes of the registry and the store have no bound of their own.
        let turn = self.context().starts.clone().acquire_owned().await.map_err(|_| Error::shut_down())?;
        let (references, session) = (request.after.clone(), request.session_name().to_owned());
        let locks = Box::new((turn, key_lock));
        let masked_command = self.masked_command(&request);
        let mut submission = Box::new(Submission {
            request,
            masked_command,
            canonical_cwd,
            attached,
            after: vec![],
            waiting_for: vec![],
            skip: None,
            locks,
        });
        let mut seen = HashSet::new();
        for reference in references {
            let awaited = self.look_up(&reference, Some(&session)).await.map_err(in_after)?;
            if seen.insert(awaited.task.id.clone()) {
                submission.after.push(awaited.task.id.clone());
                self.note_dependency(&mut submission, awaited).await?;
            }
        }
        loop {
            let obstacle;
            (submission, obstacle) = match self.ask(|reply| Message::Start(submission, reply)).await? {
                Admission::Accepted { live, answer, attachment, hint } => {
                    let mut accepted = await_launch(*live, answer, attachment).await?;
                    accepted.started.hints.extend(hint);
                    return Ok(accepted);
                }
                Admission::Reuse(unused, live) => {
                    if let Some(accepted) = reuse(*live, session.clone()).await? {
                        return Ok(accepted);
                    }
                    submission = unused;
                    continue;
                }
                Admission::TryAgain(submission, obstacle) => (submission, obstacle),
            };
            match obstacle {
                Obstacle::DependenciesEnded(ids) => self.recheck_dependencies(&mut submission, ids).await?,
                Obstacle::NoLogSpace => self.make_room(&session).await?,
            }
        }
    }

    fn masked_command(&self, request: &Request) -> Option<String> {
        let (command, redactor) =
            (request.command_line(), self.context().redact.then(|| Redactor::for_request(request))?);
        Some(redactor.mask(&command).into_owned()).filter(|masked| *masked != command)
    }

    async fn note_dependency(&self, submission: &mut Submission, Found { task, .. }: Found) -> Result<()> {
        if !task.status.is_final() {
            submission.waiting_for.push(task.id);
        } else if task.status != Status::Succeeded && submission.skip.is_none() {
            let unknown = in_after(Error::unknown_task(&task.id));
            let record = self.context().store.read(move |db| db.final_record(&task.id)).await?;
            submission.skip = record.ok_or(unknown)?.skip_cause();
        }
        Ok(())
    }

    async fn recheck_dependencies(&self, submission: &mut Submission, ended: Vec<TaskId>) -> Result<()> {
        submission.waiting_for.retain(|id| !ended.contains(id));
        for id in ended {
            self.note_dependency(submission, self.find_again(&id).await.map_err(in_after)?).await?;
        }
        Ok(())
    }

    async fn make_room(&self, session: &str) -> Result<()> {
        let Some(full) = self.ask_janitor(|reply| janitor::Message::MakeRoom(session.to_owned(), reply)).await? else {
            return Ok(());
        };
        let advice = "and none can be deleted automatically; remove ended tasks (taskward clean), or raise the limit";
        Err(ErrorCode::BudgetExhausted.with(format!("{}, {advice}", full.describe())))
    }
}

fn in_after(error: Error) -> Error {
    error.code.with(format!("after: {}", error.message))
}

/// `None` if the task has ended meanwhile.
pub async fn reuse(mut live: Live, session: String) -> Result<Option<Accepted>> {
    let Some(answer) = live.actor.ask(|reply| task::Message::Reuse(session, reply)).await else {
        live.watcher.end_within(None).await;
        return Ok(None);
    };
    let mut accepted = await_launch(live, answer?, None).await?;
    accepted.started.reused = true;
    Ok(Some(accepted))
}

/// Returns once the task is queued, its command runs, or it has ended.
async fn await_launch(
    Live { task: admitted, mut watcher, .. }: Live,
    answer: oneshot::Receiver<Result<StartAnswer>>,
    attachment: Option<Attachment>,
) -> Result<Accepted> {
    let started = match answer.await {
        Ok(answer) => match answer? {
            // Only the registry knows what a queued task waits for.
            StartAnswer { task, hints } if task.status == Status::Queued => {
                Started::of(Task { waiting_for: admitted.waiting_for, blocked_by: admitted.blocked_by, ..task }, hints)
            }
            StartAnswer { task, hints } => Started::of(task, hints),
        },
        Err(_) => match watcher.end_within(None).await.as_deref() {
            Some(End::Final(outcome)) => Started::of(outcome.task.clone(), vec![]),
            Some(End::Left(task)) => Started::of(task.clone(), vec![]),
            Some(End::Refused(refusal)) => return Err(refusal.clone()),
            None => return Err(Error::shut_down()),
        },
    };
    Ok(Accepted { started, watcher: Some(watcher), attachment })
}
