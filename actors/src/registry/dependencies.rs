//! Tasks that wait for others.
//!
//! A task that does not succeed stores the skip of its dependants in the transaction of its own result. So a waiting
//! task with no stop recorded waits for just those of its `after` that are unfinished, whatever has been removed since.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::state::{Live, Registry};
use crate::model::{Cause, Record, Result, Status, Task, TaskId};

#[derive(Default)]
pub struct Dependencies {
    /// How many tasks wait for others. They are `queued`, but in no queue for a slot.
    pub waiting: u32,
    by_session: HashMap<String, u32>,
    /// Those that wait for each task, by order of arrival. One that a shutdown lets go of stays, to be skipped still.
    dependants: HashMap<TaskId, BTreeMap<u64, TaskId>>,
    /// Those whose skip is recorded and not yet carried out. A list, so that a long chain needs no deep stack.
    doomed: VecDeque<(TaskId, Cause)>,
}

/// The dependants of a task that did not succeed, and what they are told.
pub struct Skip {
    pub tasks: Vec<TaskId>,
    pub cause: Cause,
}

impl Live {
    pub fn is_waiting(&self) -> bool {
        !self.record.task.waiting_for.is_empty()
    }
}

impl Dependencies {
    pub fn waiting_in(&self, session: &str) -> u32 {
        self.by_session.get(session).copied().unwrap_or(0)
    }

    /// One task of the session waits no more.
    pub fn count_out(&mut self, session: &str) {
        self.waiting -= 1;
        match self.by_session.get_mut(session) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(self.by_session.remove(session)),
        }
    }

    pub fn add(&mut self, waiting: &Live) {
        let task = &waiting.record.task;
        self.waiting += 1;
        *self.by_session.entry(task.session.clone()).or_default() += 1;
        for awaited in &task.waiting_for {
            self.dependants.entry(awaited.clone()).or_default().insert(waiting.seq, task.id.clone());
        }
    }

    fn remove(&mut self, waiting: &Live) {
        for awaited in &waiting.record.task.waiting_for {
            let Some(dependants) = self.dependants.get_mut(awaited) else { continue };
            dependants.remove(&waiting.seq);
            if dependants.is_empty() {
                self.dependants.remove(awaited);
            }
        }
    }

    /// What must be stored with this result.
    pub fn skip_after(&self, ended: &Record) -> Option<Skip> {
        let dependants = self.dependants.get(&ended.task.id)?;
        Some(Skip { tasks: dependants.values().cloned().collect(), cause: ended.skip_cause()? })
    }
}

impl Registry {
    /// Fills in what a new task waits for. Returns why it is to be skipped, if that is known already.
    pub async fn resolve_after(&mut self, references: &[String], task: &mut Task) -> Result<Option<Cause>> {
        let (mut seen, mut skip) = (HashSet::new(), None);
        for reference in references {
            let found = self.find(reference.clone(), Some(task.session.clone())).await;
            let awaited = found.map_err(|error| error.code.with(format!("after: {}", error.message)))?.task;
            if !seen.insert(awaited.id.clone()) {
                continue;
            }
            if awaited.status != Status::Succeeded {
                let id = awaited.id.clone();
                let stored = self.context.store.read(move |db| db.record_of(&id)).await?;
                skip = skip.or_else(|| stored?.skip_cause());
                task.waiting_for.push(awaited.id.clone());
            }
            task.after.push(awaited.id);
        }
        Ok(skip)
    }

    /// Lets the dependants of a task that has just been settled go on, or dooms them.
    pub fn pass_on(&mut self, was: &Live, ended: &Task) {
        self.dependencies.remove(was);
        let skip = Record { task: ended.clone(), ..was.record.clone() }.skip_cause();
        for id in self.dependencies.dependants.remove(&ended.id).unwrap_or_default().into_values() {
            let goes_on = |live: &&mut Live| live.stop.is_none() && live.unsettled.is_none();
            let Some(live) = self.live.get_mut(&id).filter(goes_on) else { continue };
            if let Some(cause) = &skip {
                self.dependencies.doomed.push_back((id, cause.clone()));
                continue;
            }
            let task = &mut live.record.task;
            task.waiting_for.retain(|awaited| *awaited != ended.id);
            if task.waiting_for.is_empty() {
                self.dependencies.count_out(&task.session);
                if task.pool.is_some() {
                    self.attend(&id);
                    continue;
                }
                self.slots.enqueue(&task.session, live.seq, id, live.record.slotless);
            }
        }
    }

    pub async fn skip_doomed(&mut self) {
        while let Some((id, cause)) = self.dependencies.doomed.pop_front() {
            self.carry_out_stop(vec![id], cause).await;
        }
    }
}
