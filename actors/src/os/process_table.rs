//! One reading of the process table, indexed so that each question costs no more than its answer.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::OnceLock;

use super::process::{self, Entry};
use super::system;
use crate::model::TASK_ID_VARIABLE;

/// Processes come and go while the table is read, so it describes no single moment.
#[derive(Default)]
pub struct ProcessTable {
    by_pid: HashMap<i32, Entry>,
    by_parent: HashMap<i32, Vec<i32>>,
    by_session: HashMap<i32, Vec<i32>>,
    by_program: HashMap<String, Vec<i32>>,
    by_task: OnceLock<HashMap<String, Vec<i32>>>,
}

impl ProcessTable {
    /// Leaves out this process, so that a supervisor that was started from within a task never counts as part of it.
    pub fn read() -> io::Result<Self> {
        let (mut table, own_pid) = (Self::default(), std::process::id().cast_signed());
        for entry in process::scan()?.into_iter().filter(|entry| entry.id.pid != own_pid) {
            let pid = entry.id.pid;
            table.by_parent.entry(entry.parent).or_default().push(pid);
            table.by_session.entry(entry.session).or_default().push(pid);
            table.by_program.entry(entry.program.clone()).or_default().push(pid);
            table.by_pid.insert(pid, entry);
        }
        Ok(table)
    }

    /// Reads every process's environment, for [`Self::with_task_id`]. That costs more than the table itself.
    pub fn read_task_ids(&self) -> io::Result<()> {
        let mut by_task: HashMap<String, Vec<i32>> = HashMap::new();
        let pids: Vec<i32> = self.by_pid.keys().copied().collect();
        for (pid, task) in system::environment_values(&pids, TASK_ID_VARIABLE)? {
            by_task.entry(task).or_default().push(pid);
        }
        let _ = self.by_task.set(by_task);
        Ok(())
    }

    /// Reads the table, and then its [task ids](Self::read_task_ids).
    pub fn read_with_task_ids() -> io::Result<Self> {
        let table = Self::read()?;
        table.read_task_ids().map(|()| table)
    }

    pub fn get(&self, pid: i32) -> Option<&Entry> {
        self.by_pid.get(&pid)
    }

    pub fn children_of(&self, pid: i32) -> Vec<&Entry> {
        self.entries(self.by_parent.get(&pid))
    }

    pub fn in_session(&self, session: i32) -> Vec<&Entry> {
        self.entries(self.by_session.get(&session))
    }

    pub fn named(&self, program: &str) -> Vec<&Entry> {
        self.entries(self.by_program.get(program))
    }

    /// The processes that have this task's id in their environment. Empty before [`Self::read_task_ids`].
    pub fn with_task_id(&self, task: &str) -> Vec<&Entry> {
        self.entries(self.by_task.get().and_then(|by_task| by_task.get(task)))
    }

    /// `roots` and all their descendants, each once.
    pub fn with_descendants<'a>(&'a self, roots: Vec<&'a Entry>) -> Vec<&'a Entry> {
        let (mut pending, mut seen, mut found) = (roots, HashSet::new(), Vec::new());
        while let Some(parent) = pending.pop() {
            if seen.insert(parent.id) {
                // A "child" that is older than its parent belonged to an earlier holder of that pid.
                let is_younger = |child: &&Entry| child.id.start_ticks >= parent.id.start_ticks;
                pending.extend(self.children_of(parent.id.pid).into_iter().filter(is_younger));
                found.push(parent);
            }
        }
        found.sort_by_key(|entry| entry.id.pid);
        found
    }

    fn entries(&self, pids: Option<&Vec<i32>>) -> Vec<&Entry> {
        pids.into_iter().flatten().map(|pid| &self.by_pid[pid]).collect()
    }
}
