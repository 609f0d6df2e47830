//! Tasks that a coordinator runs: their place beside the slots, their children, their folders and their progress.

use super::state::{Live, Registry};
use super::stop::BY_PARENT;
use super::{Message, Scope};
use crate::model::{
    Cause, CauseKind, Error, ErrorCode, Event, EventKind, Record, Request, Result, Status, TASK_ID_VARIABLE,
    TaskFolder, TaskId, text,
};

const MAX_PROGRESS_CHARS: usize = 500;

impl Registry {
    pub fn children_of(&self, parent: &TaskId) -> Vec<TaskId> {
        self.ids(|live| live.record.task.parent.as_ref() == Some(parent))
    }

    /// Refuses a child that would miss its parent's stop, and gives the others their parent's timeout.
    pub fn join_parent(&self, request: &Request, record: &mut Record) -> Result<()> {
        let Some(id) = &request.parent else { return Ok(()) };
        let parent = self.live.get(id).filter(|parent| !parent.snapshot().stopping);
        let timeout_secs = parent.ok_or_else(|| Error::stopping(id))?.record.task.timeout_secs;
        record.task.timeout_secs = request.timeout_secs.unwrap_or(timeout_secs);
        Ok(())
    }

    /// Whether this is a child whose work was asked for from inside a task that holds a slot.
    ///
    /// That task is likely to wait for it, so in the queue it could wait for its caller's slot for ever.
    pub fn can_share_callers_slot(&self, request: &Request) -> bool {
        let caller = request.parent.as_ref().and_then(|_| request.env.get(TASK_ID_VARIABLE));
        let caller = caller.and_then(|id| self.live.get(&TaskId::stored(id.lossy().into_owned())));
        caller.is_some_and(|caller| caller.record.task.status == Status::Running && !caller.record.slotless)
    }

    /// Tasks with no slot are bounded too.
    pub fn check_room_without_slot(&self) -> Result<()> {
        let most = self.context.limits.queue.max(self.context.limits.slots);
        if self.slots.without < most {
            return Ok(());
        }
        let message = format!("{most} tasks that take no slot are running; wait for some to end, or stop some");
        Err(ErrorCode::QueueFull.with(message))
    }

    /// A coordinator ends its children itself. This is for a task that has ended with none at work.
    pub fn stop_orphans(&self, parent: &Live) {
        if parent.record.coordinates() {
            let (scope, reply) = (Scope::Children(parent.record.task.id.clone()), tokio::sync::oneshot::channel().0);
            let _ = self.myself.send_message(Message::Stop { scope, reader: None, reply });
        }
    }

    /// Whether a task can go on under the next supervisor. A child cannot without its parent.
    pub fn can_be_left(&self, live: &Live) -> bool {
        let parent = live.record.task.parent.as_ref().and_then(|parent| self.live.get(parent));
        live.record.outlives_supervisor() && parent.is_none_or(|parent| self.can_be_left(parent))
    }

    /// Stops the children whose parent has ended or is to end. A crash may have come before it could do so itself.
    pub async fn stop_forsaken_children(&mut self) {
        let is_lost = |parent| self.live.get(parent).is_none_or(|parent| parent.stop.is_some());
        let forsaken = self.live.values().filter(|live| live.record.task.parent.as_ref().is_some_and(is_lost));
        let forsaken: Vec<TaskId> = forsaken.map(|live| live.record.task.id.clone()).collect();
        if !forsaken.is_empty() {
            self.stop(forsaken, Cause::new(CauseKind::Parent, BY_PARENT)).await;
        }
    }

    /// Passes a parent's new timeout on to the children that had its old one.
    pub async fn extend_children(&mut self, parent: &TaskId, old_secs: u64, new_secs: u64) {
        for child in self.children_of(parent) {
            if self.live[&child].record.task.timeout_secs == old_secs {
                let _ = Box::pin(self.extend(&child, new_secs)).await;
            }
        }
    }

    pub async fn show_progress(&mut self, id: &TaskId, line: &str) -> Result<()> {
        let live = self.live.get_mut(id).ok_or_else(|| Error::unknown_task(id))?;
        let progress = Some(text::abridged(line, MAX_PROGRESS_CHARS));
        if std::mem::replace(&mut live.record.task.progress, progress.clone()) == progress {
            return Ok(());
        }
        let event = Event::about(EventKind::TaskProgressed, &live.snapshot());
        let (seq, record) = (live.seq, live.record.clone());
        let stored = self.context.store.write(move |db| {
            db.update_task(seq, &record)?;
            db.add_event(Some(seq), event, false)
        });
        stored.await.map(&*self.publish)
    }

    /// Charges a file of the task's folder that is about to change its size, wholly or not at all.
    pub async fn account_for_file(&mut self, id: &TaskId, before: u64, after: u64) -> Result<()> {
        let session = self.live.get(id).ok_or_else(|| Error::unknown_task(id))?.record.task.session.clone();
        let (account, mut charged) = (self.ledger.account(&session), before);
        while charged < after {
            if let Err(full) = self.make_room(&session).await {
                account.refund(charged - before);
                return Err(ErrorCode::BudgetExhausted.with(format!("{}, and none can be evicted", full.describe())));
            }
            charged += account.take(after - charged).unwrap_or(0);
        }
        account.refund(charged - after);
        if let Some(folder) = self.live.get_mut(id).and_then(|live| live.record.task.folder.as_mut()) {
            folder.bytes = (folder.bytes + after).saturating_sub(before);
        }
        Ok(())
    }

    /// Counts what an earlier registry's coordinator left in its folder, less any file that it was writing.
    pub fn measure_folder(&self, record: &mut Record) {
        if let Some(folder) = &mut record.task.folder {
            let _ = crate::folder::remove_file(&folder.path.join(TaskFolder::UNFINISHED));
            let files = std::fs::read_dir(&folder.path).into_iter().flatten().flatten();
            folder.bytes = files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
            self.ledger.account(&record.task.session).charge(folder.bytes);
        }
    }
}

impl Error {
    pub(crate) fn stopping(parent: &TaskId) -> Self {
        ErrorCode::Conflict.with(format!("task {parent} is being stopped, so it can start no child"))
    }
}
