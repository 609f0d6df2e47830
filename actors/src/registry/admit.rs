//! Accepting or refusing a request.

use super::state::{Live, Registry};
use crate::attempt::Begin;
use crate::log;
use crate::model::text::{self};
use crate::model::{Cause, Error, ErrorCode, Record, Request, Result, Status, Task, TaskId};

const NAMED_IN_REFUSAL: usize = 10;

impl Registry {
    pub async fn accept(&mut self, request: Request, attached: bool) -> Result<Task> {
        let session = request.session_name().to_owned();
        if !self.admission {
            return Err(ErrorCode::Closed.with("admission is off, so no task can start; switch it on again"));
        }
        self.refuse_if_closing(&session)?;
        let mut record = self.new_record(&request, attached)?;
        self.join_parent(&request, &mut record)?;
        record.slotless |= self.can_share_callers_slot(&request) && self.has_free_slot(&session, false).is_err();
        record.slotless.then(|| self.check_room_without_slot()).transpose()?;
        let skip = self.resolve_after(&request.after, &mut record.task).await?;
        if request.pool.is_some() {
            self.check_room_in_pools()?;
        } else if !record.task.waiting_for.is_empty() {
            self.check_queue_limit()?;
        } else if record.slotless || self.has_free_slot(&session, request.queue || !request.after.is_empty())? {
            super::supervise::mark_running(&mut record);
        }
        // Last, as eviction is the one check that has an effect.
        if request.pool.is_none()
            && let Err(full) = self.make_room(&session).await
        {
            let advice = "and none can be evicted; clean up final tasks, or raise the limit";
            return Err(ErrorCode::BudgetExhausted.with(format!("{}, {advice}", full.describe())));
        }

        let (seq, request) = self.record_new(&record, request, skip.clone()).await?;
        let task = record.task.clone();
        self.enter(Live::new(seq, record, None));
        if let Some(cause) = skip {
            self.carry_out_stop(vec![task.id.clone()], cause).await;
            return Ok(self.find(task.id.to_string(), None).await.map_or(task, |found| found.task));
        }
        if self.live[&task.id].is_away() {
            self.attend(&task.id);
        } else if task.status == Status::Running {
            self.context.metrics.started.increment(1);
            self.spawn_actor(&task.id, Begin::Launch(Some(Box::new(request)))).await;
        }
        Ok(task)
    }

    /// The record comes before the log, so that a crash between the two leaves no file that nothing names.
    async fn record_new(&mut self, record: &Record, request: Request, skip: Option<Cause>) -> Result<(u64, Request)> {
        let session = &record.task.session;
        let settings = self.renewed(self.settings(session));
        let changed = self.sessions.get(session).is_none_or(|known| known.settings != settings).then_some(settings);
        let (stored, stored_settings) = (record.clone(), changed.clone());
        let (seq, request) = self
            .context
            .store
            .briefly()
            .write(move |db| {
                stored_settings.map(|settings| db.save_session(&stored.task.session, &settings)).transpose()?;
                let seq = db.insert_task(&stored, &request)?;
                skip.map(|cause| db.record_cause(&[stored.task.id], &cause)).transpose()?;
                Ok((seq, request))
            })
            .await?;
        crate::crash::point("recorded");
        if let Some(settings) = changed {
            self.apply_settings(session, settings);
        }
        if record.task.pool.is_none()
            && let Err(error) = log::create(&record.task)
        {
            let _ = crate::folder::remove_file(&record.task.log_path);
            let id = record.task.id.clone();
            let _ = self.context.store.write(move |db| db.forget_task(&id)).await;
            self.forget_if_unused(session).await;
            return Err(Error::storage(format_args!("create the log {}", record.task.log_path.display()), error));
        }
        Ok((seq, request))
    }

    fn check_queue_limit(&self) -> Result<()> {
        let limit = self.context.limits.queue;
        if self.slots.queued + self.dependencies.waiting < limit {
            return Ok(());
        }
        Err(ErrorCode::QueueFull
            .with(format!("the queue is full, at {limit} tasks; wait for some to end, or stop some")))
    }

    fn is_session_full(&self, session: &str) -> bool {
        let (running, queued) = self.slots.of(session);
        running >= self.settings(session).slots(&self.context.limits) || queued > 0
    }

    pub fn is_slot_free(&self, session: &str) -> bool {
        !self.is_session_full(session) && self.slots.running < self.context.limits.slots
    }

    /// True if the task can start now, false if it is to queue, and else the refusal.
    fn has_free_slot(&self, session: &str, may_queue: bool) -> Result<bool> {
        let limits = &self.context.limits;
        if self.is_slot_free(session) {
            return Ok(true);
        }
        let (session_full, session_slots) = (self.is_session_full(session), self.settings(session).slots(limits));
        if may_queue {
            return self.check_queue_limit().map(|()| false);
        }
        let holders = self.ids(|live| {
            !live.is_queued()
                && !live.is_pooled()
                && !live.record.slotless
                && (!session_full || live.record.task.session == session)
        });
        let name = |id: &TaskId| format!("{id} ({})", text::abridged(&self.live[id].record.task.name, 40));
        let mut names: Vec<String> = holders.iter().take(NAMED_IN_REFUSAL).map(name).collect();
        names.extend(
            (holders.len() > NAMED_IN_REFUSAL).then(|| format!("and {} more", holders.len() - NAMED_IN_REFUSAL)),
        );
        let house = if session_full {
            format!("session {session:?} ({session_slots})")
        } else {
            format!("the supervisor ({})", limits.slots)
        };
        let advice = "Wait for one or stop one, or ask to queue";
        Err(ErrorCode::SlotsFull.with(format!("every slot of {house} is taken, by {}. {advice}", names.join(", "))))
    }
}
