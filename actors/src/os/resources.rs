//! What a task's processes use at this moment.

use procfs::process::{Process, Stat};

use super::process::Entry;
use super::process_table::ProcessTable;
use crate::model::{ProcessId, ProcessIdentity};

/// The keeper's descendants. With no keeper: the command's session, and the descendants of that.
pub fn members(table: &ProcessTable, identity: &ProcessIdentity) -> Vec<ProcessId> {
    let is_in_table = |id: &ProcessId| table.get(id.pid).is_some_and(|entry| entry.id == *id);
    let roots = match (identity.keeper, identity.command) {
        (Some(keeper), _) if is_in_table(&keeper) => table.children_of(keeper.pid),
        // A session keeps its id from reuse for as long as it has a member.
        (None, Some(command)) if is_in_table(&command) || table.get(command.pid).is_none() => {
            table.in_session(command.pid)
        }
        _ => Vec::new(),
    };
    table.with_descendants(roots).into_iter().map(|entry| entry.id).collect()
}

#[derive(Debug, Clone, PartialEq)]
pub struct ProcessUse {
    pub id: ProcessId,
    pub program: String,
    /// With that of the children that it has reaped.
    pub cpu_secs: f64,
    pub memory_bytes: u64,
}

/// Those of the processes that are still alive, with their resident memory. A page that two share counts twice.
pub fn read(members: &[ProcessId]) -> Vec<ProcessUse> {
    let read_one = |&id: &ProcessId| {
        let stat = stat_of(id)?;
        let cpu_secs = seconds(stat.utime + stat.stime) + reaped_secs(&stat);
        let (memory_bytes, entry) = (stat.rss * procfs::page_size(), Entry::from(stat));
        entry.alive.then_some(ProcessUse { id, program: entry.program, cpu_secs, memory_bytes })
    };
    members.iter().filter_map(read_one).collect()
}

/// Divides each shared page among the processes that have it. This walks their page tables, at about 10 ms for each GiB.
pub fn count_shared_pages_once(processes: &mut [ProcessUse]) {
    if processes.len() > 1 {
        for process in processes {
            let rollup = Process::new(process.id.pid).and_then(|process| process.smaps_rollup());
            let share =
                rollup.ok().and_then(|rollup| rollup.memory_map_rollup.0.first()?.extension.map.get("Pss").copied());
            // One that has just ended uses nothing. Another user's cannot be read, and keeps its resident size.
            process.memory_bytes = share.or_else(|| Some(read(&[process.id]).first()?.memory_bytes)).unwrap_or(0);
        }
    }
}

/// The CPU time of the children that this process has reaped.
pub fn reaped_cpu_secs(parent: ProcessId) -> f64 {
    stat_of(parent).as_ref().map_or(0.0, reaped_secs)
}

fn stat_of(id: ProcessId) -> Option<Stat> {
    let stat: Stat = procfs::FromRead::from_file(format!("/proc/{}/stat", id.pid)).ok()?;
    (stat.starttime == id.start_ticks).then_some(stat)
}

fn reaped_secs(stat: &Stat) -> f64 {
    seconds((stat.cutime + stat.cstime).unsigned_abs())
}

fn seconds(ticks: u64) -> f64 {
    ticks as f64 / procfs::ticks_per_second() as f64
}
