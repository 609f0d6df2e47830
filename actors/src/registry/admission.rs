//! Accepting or refusing a request, and granting slots.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::message::{Admission, Obstacle, Submission};
use super::state::Registry;
use crate::life::Origin;
use crate::model::{Error, ErrorCode, Record, Request, Result, Status, TaskId, text};
use crate::os::process::boot_id;
use crate::scheduler::{Refusal, Stage, Ticket};
use crate::task::{self, Acceptance, Attachment};

const NAMED_IN_REFUSAL: usize = 10;

impl Registry {
    pub fn check_open(&self) -> Result<()> {
        self.shutdown.as_ref().map_or(Ok(()), |_| Err(Error::shut_down()))
    }

    pub fn could_start(&self, session: &str) -> Result<bool> {
        self.check_open().map(|()| self.admission && self.scheduler.has_free_slot(session))
    }

    pub async fn admit(&mut self, submission: Box<Submission>) -> Result<Admission> {
        let Submission { request, masked_command, attached, after, waiting_for, skip, .. } = &*submission;
        let session = request.session_name().to_owned();
        self.check_open()?;
        if !self.admission {
            return Err(ErrorCode::Closed
                .with("admission is off, so no task can start; switch it on again (taskward admission on)"));
        }
        self.refuse_if_closing(&session)?;
        let ended: Vec<TaskId> = waiting_for.iter().filter(|id| !self.tasks.contains_key(id)).cloned().collect();
        if !ended.is_empty() {
            return Ok(Admission::TryAgain(submission, Obstacle::DependenciesEnded(ended)));
        }

        let mut record = self.new_record(request, masked_command.clone(), *attached)?;
        record.canonical_cwd = submission.canonical_cwd.clone().map(Into::into);
        if let Some(live) = request.reuse.then(|| self.live(&self.with_same_command(&record)?.id)).flatten() {
            return Ok(Admission::Reuse(submission, Box::new(live)));
        }
        (record.task.after, record.task.waiting_for) = (after.clone(), waiting_for.clone());
        self.join_parent(request, &mut record)?;
        self.refuse_lock_of_ancestor(&record)?;
        let may_queue = request.queue || !after.is_empty() || !request.locks.is_empty();
        let stage = match skip {
            Some(_) => Stage::Withdrawn,
            None => {
                self.scheduler.check(&Ticket::of(&record), may_queue).map_err(|why| self.describe(&why, &session))?
            }
        };
        // Last, because the eviction that follows is the one check that has an effect.
        if !record.is_pooled() && self.ledger.room(&session).is_err() {
            return Ok(Admission::TryAgain(submission, Obstacle::NoLogSpace));
        }
        self.accept(*submission, record, stage).await
    }

    async fn accept(&mut self, submission: Submission, mut record: Record, stage: Stage) -> Result<Admission> {
        let Submission { request, attached, skip, locks, .. } = submission;
        if stage == Stage::Running && !record.is_pooled() {
            record.begin_attempt(boot_id());
        }
        let hint = self.duplicate_hint(&request, &record);
        let settings = self.renew_lease(&record.task.session);
        let (row, stored_request, stored_skip) = (record.clone(), request.clone(), skip.clone());
        let stored = self.context.store.write_then(
            move |db| {
                db.save_session(&row.task.session, &settings)?;
                db.insert_task(&row, &stored_request)?;
                stored_skip.map_or(Ok(()), |skip| db.record_cause(&[row.task.id], &skip))
            },
            move |()| drop(locks),
        );

        let (id, (reply, answer)) = (record.task.id.clone(), oneshot::channel());
        let origin = if stage == Stage::Running { Origin::Granted } else { Origin::Waiting(skip.clone()) };
        let feed = crate::feed::Feed::new(record);
        skip.inspect(|skip| _ = feed.note_stop(&Arc::new(skip.clone())));
        self.add_task(feed.clone(), stage, origin, Some(Acceptance { stored, request, reply })).await?;
        let live = self.live(&id).ok_or_else(|| Error::unknown_task(&id))?;
        let attachment = attached.then(|| Attachment::new(live.actor.clone(), &feed));
        Ok(Admission::Accepted { live: Box::new(live), answer, attachment, hint })
    }

    /// Refuses a child that would miss its parent's stop. The others take on their parent's timeout and caller.
    fn join_parent(&self, request: &Request, record: &mut Record) -> Result<()> {
        let Some(id) = &request.parent else { return Ok(()) };
        let parent = self.tasks.get(id).map(|parent| parent.feed.now()).filter(|parent| !parent.is_stopping());
        let parent = parent.ok_or_else(|| Error::parent_is_stopping(id))?;
        record.task.timeout_secs = request.timeout_secs.unwrap_or(parent.record.task.timeout_secs);
        // So that if the supervisor dies while the parent's caller is attached, each child's keeper stops it.
        record.handed_back = parent.is_handed_back;

        // If the parent was started from inside a task that holds a slot, that task is likely to wait for it. In the
        // queue, this child could then wait for that very slot for ever.
        let caller = record.caller.as_ref().and_then(|id| self.record(id));
        let caller_holds_slot = caller.is_some_and(|caller| caller.task.status == Status::Running && !caller.slotless);
        record.slotless |= caller_holds_slot && !self.scheduler.has_free_slot(&record.task.session);
        Ok(())
    }

    /// A task is likely to wait for one that it starts, which would wait for the lock in turn.
    fn refuse_lock_of_ancestor(&self, record: &Record) -> Result<()> {
        if record.is_pooled() || record.task.locks.is_empty() {
            return Ok(());
        }
        let above = |record: &Record| self.record(record.task.parent.as_ref().or(record.caller.as_ref())?);
        for ancestor in std::iter::successors(above(record), |ancestor| above(ancestor)) {
            if let Some(name) = ancestor.task.locks.iter().find(|name| record.task.locks.contains(name)) {
                let (id, advice) = (&ancestor.task.id, "so this task could wait for ever; leave the lock out");
                return Err(
                    ErrorCode::Conflict.with(format!("locks: {name:?} is held by its parent task {id}, {advice}"))
                );
            }
        }
        Ok(())
    }

    fn describe(&self, refusal: &Refusal, session: &str) -> Error {
        let advice = "wait for some to end, or stop some";
        let (whose, session) = match refusal {
            Refusal::SessionSlotsFull(slots) => (format!("session {session:?} ({slots})"), Some(session)),
            Refusal::SlotsFull(slots) => (format!("the supervisor ({slots})"), None),
            Refusal::QueueFull(limit) => {
                return ErrorCode::QueueFull.with(format!("the queue is full, at {limit} tasks; {advice}"));
            }
            Refusal::TooManyWithoutSlot(limit) => {
                return ErrorCode::QueueFull.with(format!("{limit} tasks that take no slot are running; {advice}"));
            }
            Refusal::TooManyPooled(limit) => {
                let message = format!("{limit} pooled tasks are unfinished, the limit of `queue`; {advice}");
                return ErrorCode::QueueFull.with(message);
            }
        };
        // A session can be full by its queue alone, behind the supervisor's limit.
        let session = session.filter(|session| self.scheduler.slot_holders(Some(session)).len() > 0);
        let holders = self.scheduler.slot_holders(session);
        let unnamed = holders.len().saturating_sub(NAMED_IN_REFUSAL);
        let name = |id: &TaskId| Some(format!("{id} ({})", text::abridged(&self.record(id)?.task.name, 40)));
        let mut names: Vec<String> = holders.take(NAMED_IN_REFUSAL).filter_map(name).collect();
        names.extend((unnamed > 0).then(|| format!("and {unnamed} more")));
        let (names, advice) = (names.join(", "), "Wait for one to end, stop one, or let this task queue");
        ErrorCode::SlotsFull.with(format!("every slot of {whose} is taken, by {names}. {advice}"))
    }

    pub fn grant_slots(&mut self) {
        while let Some(id) = self.scheduler.start_next() {
            let entry = &self.tasks[&id];
            entry.feed.change(|progress| progress.is_leaving_queue = true);
            entry.actor.send(task::Message::Granted);
        }
    }
}
