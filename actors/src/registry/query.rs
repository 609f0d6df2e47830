//! Looking tasks up. The store has them all, and the registry knows the live ones better.

use super::state::{Live, Registry};
use crate::feed::{End, Watcher};
use crate::model::{Error, ListQuery, Result, Task, TaskId, TaskList, check_range};

const MAX_PAGE: u64 = 1000;

/// A task as it is now, and the way to wait for it unless it is final.
pub struct Watched {
    pub task: Task,
    pub progress: Option<Watcher>,
}

impl Live {
    fn watch(&self) -> Watched {
        Watched { task: self.snapshot(), progress: Some(self.feed.watcher(self.record.config.notice_chars)) }
    }
}

impl Registry {
    /// Notices of the session `reader` are held for the caller.
    pub fn watch_all(&self, ids: &[TaskId], reader: Option<&str>) -> Vec<Watched> {
        let mut all: Vec<Watched> = ids.iter().filter_map(|id| self.live.get(id)).map(Live::watch).collect();
        let read = all.iter_mut().filter(|watched| Some(watched.task.session.as_str()) == reader);
        read.filter_map(|watched| watched.progress.as_mut()).for_each(Watcher::announce_reader);
        all
    }

    pub async fn find(&mut self, reference: String, session: Option<String>) -> Result<Watched> {
        if let Some(live) = self.live.get(&TaskId::stored(reference.clone())) {
            return Ok(live.watch());
        }
        let wanted = reference.clone();
        let mut found = self.context.store.briefly().read(move |db| db.find_tasks(&wanted, session.as_deref())).await?;
        if found.len() > 1 {
            let ids: Vec<&str> = found.iter().map(|task| &*task.id).collect();
            let message = format!("{reference:?} begins several ids, such as {}; give more of it", ids.join(", "));
            return Err(Error::invalid(message));
        }
        let task = found.pop().ok_or_else(|| Error::unknown_task(&reference))?;
        Ok(self.live.get(&task.id).map_or(Watched { task, progress: None }, Live::watch))
    }

    pub async fn find_for_wait(&mut self, reference: String) -> Result<Watched> {
        if let Some(feed) = &self.just_ended
            && let Some(End::Final(outcome)) = feed.now().end.as_deref()
            && *outcome.task.id == *reference
        {
            return Ok(Watched { task: outcome.task.clone(), progress: Some(feed.watcher(0)) });
        }
        self.find(reference, None).await
    }

    pub async fn list(&mut self, query: ListQuery) -> Result<TaskList> {
        query.limit.map(|limit| check_range("limit", limit.into(), 1, MAX_PAGE)).transpose()?;
        let before = query.before.clone().unwrap_or_default();
        let list = self.context.store.read(move |db| db.list(&query)).await?;
        let mut list = list.ok_or_else(|| Error::unknown_task(&before))?;
        for task in &mut list.tasks {
            if let Some(live) = self.live.get(&task.id) {
                *task = live.snapshot();
            }
        }
        Ok(list)
    }
}
