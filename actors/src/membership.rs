//! Which processes in the process table can be proved to be a task's.

use crate::model::{ProcessId, ProcessIdentity, TaskId};
use crate::os::process::Entry;
use crate::os::process_table::ProcessTable;

/// The ways to tell that a process is the task's, where no subreaper holds them all.
pub struct Membership {
    /// Its processes inherit this in their environment.
    pub task: TaskId,
    /// The command, whose pid is also the id of the task's session.
    pub leader: Option<ProcessId>,
    /// All descendants of this process are the task's.
    pub keeper: Option<ProcessId>,
    /// Whether the session has been watched from its start, so that its id cannot have passed to a stranger.
    pub watched: bool,
    /// Members of earlier scans, which may have lost their parent since.
    pub known: Vec<ProcessId>,
}

impl Membership {
    pub fn new(task: &TaskId, leader: Option<ProcessId>) -> Self {
        Self { task: task.clone(), leader, keeper: None, watched: false, known: Vec::new() }
    }

    /// The living members. The table should have its task ids read.
    pub fn find_in<'a>(&mut self, table: &'a ProcessTable) -> Vec<&'a Entry> {
        let find = |id: &ProcessId| table.get(id.pid).filter(|entry| entry.id == *id);
        let mut roots = table.with_task_id(&self.task);
        roots.retain(|entry| self.leader.is_none_or(|leader| entry.id.start_ticks >= leader.start_ticks));
        roots.extend(self.known.iter().filter_map(find));
        let session = self.leader.filter(|leader| match table.get(leader.pid) {
            Some(holder) => holder.id == *leader,
            None => self.watched || roots.iter().any(|entry| entry.session == leader.pid),
        });
        roots.extend(session.iter().flat_map(|leader| table.in_session(leader.pid)));
        roots.extend(self.keeper.iter().filter_map(find).flat_map(|keeper| table.children_of(keeper.id.pid)));

        let mut members = table.with_descendants(roots);
        members.retain(|entry| entry.alive);
        self.known = members.iter().map(|entry| entry.id).collect();
        members
    }

    pub fn ids_in(&mut self, table: &ProcessTable) -> Vec<ProcessId> {
        self.find_in(table).iter().map(|entry| entry.id).collect()
    }
}

/// The processes of a running task, for one who only looks at them.
pub fn members(table: &ProcessTable, task: &TaskId, identity: &ProcessIdentity) -> Vec<ProcessId> {
    let is_in_table = |id: &ProcessId| table.get(id.pid).is_some_and(|entry| entry.id == *id);
    match (identity.keeper.filter(|_| !identity.no_subreaper), identity.command) {
        (Some(keeper), _) if is_in_table(&keeper) => {
            table.with_descendants(table.children_of(keeper.pid)).iter().map(|entry| entry.id).collect()
        }
        (None, Some(command)) => Membership { watched: true, ..Membership::new(task, Some(command)) }.ids_in(table),
        _ => Vec::new(),
    }
}
