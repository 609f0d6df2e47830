//! Named locks. A task takes all of its locks at once, and never passes an earlier task that waits for one of them.
//!
//! So nobody holds one lock while it waits for another, which rules out deadlock, and nobody starves.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::model::TaskId;

type ByArrival = BTreeMap<u64, TaskId>;

#[derive(Default)]
struct Lock {
    holders: ByArrival,
    waiters: ByArrival,
}

#[derive(Default)]
pub struct Locks {
    /// Of the locks that may have more than one holder.
    capacities: BTreeMap<String, u32>,
    /// Only those that are held or waited for.
    locks: HashMap<String, Lock>,
    /// The locks whose first waiters may be able to go on.
    changed: BTreeSet<String>,
}

/// A task's part in a lock.
#[derive(Clone, Copy)]
pub enum Role {
    Holder,
    Waiter,
}

impl Lock {
    fn tasks(&mut self, role: Role) -> &mut ByArrival {
        match role {
            Role::Holder => &mut self.holders,
            Role::Waiter => &mut self.waiters,
        }
    }
}

impl Locks {
    pub fn new(capacities: BTreeMap<String, u32>) -> Self {
        Self { capacities, ..Self::default() }
    }

    pub fn add(&mut self, names: &[String], role: Role, arrival: u64, id: &TaskId) {
        for name in names {
            self.locks.entry(name.clone()).or_default().tasks(role).insert(arrival, id.clone());
            self.changed.insert(name.clone());
        }
    }

    pub fn remove(&mut self, names: &[String], role: Role, arrival: u64) {
        for name in names {
            let Some(lock) = self.locks.get_mut(name) else { continue };
            lock.tasks(role).remove(&arrival);
            if lock.holders.is_empty() && lock.waiters.is_empty() {
                self.locks.remove(name);
            }
            self.changed.insert(name.clone());
        }
    }

    /// How many more holders it can have now.
    fn room(&self, name: &str, lock: &Lock) -> usize {
        (self.capacities.get(name).copied().unwrap_or(1) as usize).saturating_sub(lock.holders.len())
    }

    /// The first of these locks that a task with this place in the order of arrival cannot take now.
    pub fn first_unavailable<'a>(&self, names: &'a [String], arrival: u64) -> Option<&'a String> {
        names.iter().find(|&name| {
            self.locks.get(name).is_some_and(|lock| {
                let room = self.room(name, lock);
                lock.waiters.range(..arrival).take(room).count() == room
            })
        })
    }

    /// Its holders, or if it has none, the earlier tasks that wait for it.
    pub fn in_the_way(&self, name: &str, arrival: u64) -> impl Iterator<Item = &TaskId> {
        let tasks = self.locks.get(name).map(|lock| match lock.holders.is_empty() {
            true => lock.waiters.range(..arrival),
            false => lock.holders.range(..),
        });
        tasks.into_iter().flatten().map(|(_, id)| id)
    }

    /// The waiters that a change since the last call may have let through, in their order of arrival.
    pub fn take_candidates(&mut self) -> Vec<TaskId> {
        let changed = std::mem::take(&mut self.changed);
        let locks = changed.iter().filter_map(|name| Some((name, self.locks.get(name)?)));
        let first: BTreeMap<_, _> =
            locks.flat_map(|(name, lock)| lock.waiters.iter().take(self.room(name, lock))).collect();
        first.into_values().cloned().collect()
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.locks.is_empty()
    }
}
