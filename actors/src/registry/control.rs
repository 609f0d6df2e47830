//! Changes to a task that goes on running.

use super::state::Registry;
use crate::attempt;
use crate::input::{InputClient, InputRequest};
use crate::job::{Reply, answer};
use crate::model::{ErrorCode, Record, Result, Signal, Task, TaskId};

impl Registry {
    /// Changes a live task's record, in the store first.
    pub async fn update(&mut self, id: &TaskId, change: impl FnOnce(&mut Record)) -> Result<()> {
        self.store_launches().await;
        let Some(live) = self.live.get_mut(id) else { return Ok(()) };
        let (seq, mut record) = (live.seq, live.record.clone());
        change(&mut record);
        live.record = self.context.store.write(move |db| db.update_task(seq, &record).map(|()| record)).await?;
        Ok(())
    }

    pub async fn extend(&mut self, id: &TaskId, timeout_secs: u64) -> Result<Task> {
        self.context.limits.check_timeout(timeout_secs)?;
        if self.live.get(id).is_none_or(|live| live.snapshot().stopping) {
            let message = format!("task {id} has ended or is ending, so its timeout cannot change; rerun it instead");
            return Err(ErrorCode::Conflict.with(message));
        }
        let change = |record: &mut Record| {
            let attempt_began = record.task.deadline.map(|deadline| deadline.before(record.timeout()));
            record.task.timeout_secs = timeout_secs;
            record.task.deadline = attempt_began.map(|start| start.after(record.timeout()));
        };
        let old_secs = self.live[id].record.task.timeout_secs;
        self.update(id, change).await?;
        // The parent first, so that a timeout that has passed is its own and not a child's failure.
        self.live[id].send(attempt::Message::Timeout(self.live[id].record.timeout()));
        if self.live[id].record.coordinates() {
            self.extend_children(id, old_secs, timeout_secs).await;
        }
        Ok(self.live[id].snapshot())
    }

    /// A reply that is dropped means that the task has ended.
    pub fn ask_console(&self, id: &TaskId, ask: InputRequest, reply: Reply<()>) {
        match self.live.get(id) {
            Some(live) if live.is_queued() => {
                answer(reply, Err(InputClient::refusal(id, "is still queued; try again once it runs")));
            }
            Some(live) if live.is_backing_off() => {
                answer(
                    reply,
                    Err(InputClient::refusal(id, "is between two attempts; try again once it has restarted")),
                );
            }
            Some(live) => live.send(attempt::Message::Console(ask, reply)),
            None => {}
        }
    }

    pub fn signal(&self, id: &TaskId, signal: Signal) -> Result<Task> {
        let not_running =
            || ErrorCode::Conflict.with(format!("task {id} is not running, so it has no process to signal"));
        let live =
            self.live.get(id).filter(|live| !live.is_queued() && !live.is_backing_off()).ok_or_else(not_running)?;
        if live.record.coordinates() {
            return Err(ErrorCode::Conflict.with(format!("task {id} has no process; stop it, or signal a child of it")));
        }
        live.send(attempt::Message::Signal(signal));
        Ok(live.snapshot())
    }
}
