//! An index of the unfinished tasks by command and folder, and by name.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use crate::model::{Record, Task, TaskId};

#[derive(Hash, PartialEq)]
pub enum Key<'a> {
    /// A pooled task's folder is its node's once it runs, so the pool stands in for that.
    Command(&'a str, Result<&'a std::path::Path, &'a str>),
    Name {
        session: &'a str,
        name: &'a str,
    },
}

pub fn command_key(Record { task, canonical_cwd, .. }: &Record) -> Key<'_> {
    let folder = canonical_cwd.as_ref().map_or(&*task.cwd, |path| path.as_os_str().as_ref());
    Key::Command(&task.command, task.pool.as_deref().map_or(Ok(folder), Err))
}

pub fn name_key(task: &Task) -> Key<'_> {
    Key::Name { session: &task.session, name: &task.name }
}

/// The unfinished tasks by the hash of each of their keys, oldest first.
#[derive(Default)]
pub struct TaskIndex {
    hasher: RandomState,
    tasks: HashMap<u64, Vec<TaskId>>,
}

impl TaskIndex {
    /// The tasks that may have this key, oldest first. A few may only share its hash.
    pub fn candidates(&self, key: &Key<'_>) -> &[TaskId] {
        self.tasks.get(&self.hasher.hash_one(key)).map_or(&[], Vec::as_slice)
    }

    pub fn add(&mut self, record @ Record { task, .. }: &Record) {
        for key in [command_key(record), name_key(task)] {
            self.tasks.entry(self.hasher.hash_one(key)).or_default().push(task.id.clone());
        }
    }

    pub fn remove(&mut self, record @ Record { task, .. }: &Record) {
        for hash in [command_key(record), name_key(task)].map(|key| self.hasher.hash_one(key)) {
            let Some(ids) = self.tasks.get_mut(&hash) else { continue };
            ids.iter().position(|id| *id == task.id).map(|index| ids.remove(index));
            if ids.is_empty() {
                self.tasks.remove(&hash);
            }
        }
    }
}
