//! Showing unfinished tasks. The store has every task, and the registry knows these better.

use std::sync::Arc;

use super::message::{Live, Overview};
use super::state::Registry;
use crate::model::{Record, TaskId};
use crate::scheduler::Stage;

impl Registry {
    pub fn live(&self, id: &TaskId) -> Option<Live> {
        let entry = self.tasks.get(id)?;
        // The watcher first, so that it misses no change after the snapshot.
        let watcher = entry.feed.watcher();
        let mut task = watcher.now().task();
        task.waiting_for = self.scheduler.waiting_for(id).to_vec();
        task.blocked_by = self.scheduler.blocked_by(id).or(task.blocked_by);
        Some(Live { task, watcher, actor: entry.actor.clone() })
    }

    pub fn all_live(&self, ids: &[TaskId]) -> Vec<Live> {
        ids.iter().filter_map(|id| self.live(id)).collect()
    }

    pub fn overview(&self) -> Overview {
        Overview {
            tasks: self.all_live(&self.ids(|_| true)),
            sessions: self.all_sessions(),
            admission: self.admission,
            changes: self.changes.subscribe(),
        }
    }

    pub fn with_processes(&self) -> Vec<Arc<Record>> {
        self.tasks
            .values()
            .map(|entry| entry.feed.record())
            .filter(|record| record.identity.command.is_some())
            .collect()
    }

    pub fn pooled_tasks(&self) -> Vec<Live> {
        let is_with_pool = |id| self.scheduler.stage(id) == Some(Stage::Running);
        let pooled = self.tasks.iter().filter(|(id, entry)| entry.feed.record().is_pooled() && is_with_pool(id));
        pooled.filter_map(|(id, _)| self.live(id)).collect()
    }
}
