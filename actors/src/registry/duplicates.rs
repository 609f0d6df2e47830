//! Finding the unfinished tasks that have the same command and folder as another, or the same name.

use super::state::Registry;
use super::task_index::{Key, command_key, name_key};
use crate::model::{Record, Request, Task, TaskId};

impl Registry {
    /// The newest task other than `own` that has the `wanted` key and is not being stopped.
    fn newest_with(&self, wanted: &Key<'_>, key: fn(&Record) -> Key<'_>, own: &TaskId) -> Option<Task> {
        let ids = self.index.candidates(wanted);
        let others = ids.iter().rev().filter(|&id| id != own).filter_map(|id| Some(self.tasks.get(id)?.feed.now()));
        let mut going_on =
            others.filter(|now| now.stop.is_none() && (!now.stopping || now.record.task.restart.is_some()));
        going_on.find(|now| key(&now.record) == *wanted).map(|now| now.record.task.clone())
    }

    pub fn with_same_command(&self, record: &Record) -> Option<Task> {
        self.newest_with(&command_key(record), command_key, &record.task.id)
    }

    pub fn with_same_name(&self, task: &Task) -> Option<Task> {
        self.newest_with(&name_key(task), |other| name_key(&other.task), &task.id)
    }

    /// Tells the author of a new task that its service, or its name, is running already.
    pub fn duplicate_hint(&self, request: &Request, record: &Record) -> Option<String> {
        if let Some(Task { id, session, status, .. }) =
            request.service.then(|| self.with_same_command(record)).flatten()
        {
            return Some(format!(
                "The same command is {status} already in this folder, as task {id} of session {session:?}. To share that \
                 one, stop this one and set `reuse` (--reuse). To replace it, use `taskward restart {id}` or bg_restart."
            ));
        }
        let Task { id, status, .. } = request.name.as_ref().and_then(|_| self.with_same_name(&record.task))?;
        Some(format!("Task {id} has the same name, and is {status} already. Use ids to tell the two apart."))
    }
}
