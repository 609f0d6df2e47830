//! Looking tasks up. The registry is asked first, so the status of an unfinished task does not depend on the store.

use std::time::Duration;

use super::Supervisor;
use crate::feed::Watcher;
use crate::model::{Error, ErrorCode, ListQuery, Result, Task, TaskId, TaskList, check_range};
use crate::registry::{Live, Query};

const MAX_PAGE: u64 = 1000;
/// How long a look at a queued task waits for the write that starts or ends it. That is instant unless the store is stuck.
const LEAVING_QUEUE_WAIT: Duration = Duration::from_secs(1);

/// A task as it is now, and the way to wait for it unless it is final.
pub struct Found {
    pub task: Task,
    pub watcher: Option<Watcher>,
}

impl From<Live> for Found {
    fn from(Live { task, watcher, .. }: Live) -> Self {
        Self { task, watcher: Some(watcher) }
    }
}

impl Supervisor {
    /// The task with this id.
    pub async fn task(&self, id: &str) -> Result<Task> {
        Ok(self.look_up(id, None).await?.task)
    }

    /// The task with this id, or else the newest with this name in `session`, or else the one with this prefix.
    pub async fn find(&self, id_or_name: &str, session: &str) -> Result<Task> {
        let mut task = self.look_up(id_or_name, Some(session)).await?.task;
        if task.name == id_or_name {
            task.older_task = self.query(|reply| Query::WithSameName(Box::new(task.clone()), reply)).await?;
        }
        Ok(task)
    }

    /// Like [`Supervisor::find`], for acting on a task: a name means the newest of that name that has not ended, if any.
    pub async fn find_unfinished(&self, id_or_name: &str, session: &str) -> Result<Task> {
        match self.find(id_or_name, session).await? {
            Task { older_task: Some(older), status, .. } if status.is_final() => self.task(&older).await,
            newest => Ok(newest),
        }
    }

    /// A page of tasks, newest first.
    pub async fn list(&self, query: ListQuery) -> Result<TaskList> {
        query.limit.map(|limit| check_range("limit", limit.into(), 1, MAX_PAGE)).transpose()?;
        let (before, status) = (query.before.clone().unwrap_or_default(), query.status);
        let list = self.context().store.scan(move |db| db.list(&query)).await?;
        let mut list = list.ok_or_else(|| Error::unknown_task(&before))?;

        let mut unfinished: Vec<&mut Task> = list.tasks.iter_mut().filter(|task| !task.status.is_final()).collect();
        let ids = unfinished.iter().map(|task| task.id.clone()).collect();
        for (task, live) in unfinished.iter_mut().zip(self.query(|reply| Query::Find(ids, reply)).await?) {
            match live {
                Some(live) => **task = live.task,
                // It has ended since the store was read.
                None => {
                    if let Ok(ended) = self.stored(&task.id, None).await {
                        **task = ended;
                    }
                }
            }
        }
        let read = list.tasks.len();
        list.tasks.retain(|task| status.is_none_or(|status| task.status == status));
        list.total -= (read - list.tasks.len()) as u64;
        Ok(list)
    }

    /// `None` unless the task with this whole id is unfinished, and in this supervisor's care.
    pub(crate) async fn live(&self, id: &str) -> Result<Option<Live>> {
        let find = async || {
            let ids = vec![TaskId::stored(id.to_owned())];
            Result::Ok(self.query(|reply| Query::Find(ids, reply)).await?.pop().flatten())
        };
        let Some(mut live) = find().await? else { return Ok(None) };
        let now = live.watcher.now();
        // So that a caller who has seen one task end finds the next one running, or skipped.
        if now.is_leaving_queue {
            let has_left = live.watcher.until(|now| !now.is_leaving_queue || now.end.is_some());
            let _ = tokio::time::timeout(LEAVING_QUEUE_WAIT, has_left).await;
        } else if now.record.task.status == live.task.status {
            return Ok(Some(live));
        }
        find().await
    }

    /// Finds a task by its id or a prefix of that, and with `session` also by its name.
    pub(super) async fn look_up(&self, reference: &str, session: Option<&str>) -> Result<Found> {
        if let Some(live) = self.live(reference).await? {
            return Ok(live.into());
        }
        let task = self.stored(reference, session).await?;
        if task.status.is_final() {
            return Ok(Found { task, watcher: None });
        }
        match self.live(&task.id).await? {
            Some(live) => Ok(live.into()),
            // It has ended since the store was read, or a shutdown has let go of it.
            None => Ok(Found { task: self.stored(&task.id, None).await?, watcher: None }),
        }
    }

    async fn stored(&self, reference: &str, session: Option<&str>) -> Result<Task> {
        let (wanted, session) = (reference.to_owned(), session.map(str::to_owned));
        let mut found = self.context().store.read(move |db| db.find_tasks(&wanted, session.as_deref())).await?;
        if found.len() > 1 {
            let ids: Vec<&str> = found.iter().map(|task| &*task.id).collect();
            let message =
                format!("{reference:?} matches several ids, such as {}; give a longer prefix", ids.join(", "));
            return Err(Error::invalid(message));
        }
        found.pop().ok_or_else(|| Error::unknown_task(reference))
    }

    /// For a wait that is under way: it outlasts a restart of the registry, and ends at a shutdown.
    pub(super) async fn find_again(&self, id: &str) -> Result<Found> {
        let mut actors = self.0.actors.clone();
        loop {
            actors.mark_unchanged();
            match self.look_up(id, None).await {
                Err(error) if error.code == ErrorCode::Closed && actors.changed().await.is_ok() => {}
                Ok(Found { task, watcher: None }) if !task.status.is_final() => return Err(Error::shut_down()),
                found => return found,
            }
        }
    }
}
