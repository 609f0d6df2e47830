//! Filling in what running tasks use at this moment.

use std::time::Duration;

use super::listening::listening;
use super::ports::held_by;
use super::table;
use crate::job::blocking;
use crate::membership::members;
use crate::model::{ProcessIdentity, Task, TaskId, Usage};
use crate::os::listeners::Listener;
use crate::os::process_table::ProcessTable;
use crate::os::resources;

/// A status must stay quick on a machine with thousands of processes. It then goes by an older list of them.
const TABLE_WAIT: Duration = Duration::from_millis(40);
/// The memory map of a process that is stuck in the kernel cannot be read. The tasks are then shown without figures.
const READ_WAIT: Duration = Duration::from_secs(1);

pub async fn add_usage_and_ports(tasks: Vec<(&mut Task, ProcessIdentity)>) {
    let (tasks, identities): (Vec<_>, Vec<_>) = tasks.into_iter().unzip();
    let Some(table) = (if tasks.is_empty() { None } else { table::within(TABLE_WAIT).await }) else { return };
    let ids: Vec<_> = tasks.iter().map(|task| task.id.clone()).collect();
    let read_all = async {
        let listeners = listening().await;
        let read_one = move |(id, identity)| read(&table, &id, &identity, &listeners);
        blocking(move || ids.into_iter().zip(identities).map(read_one).collect::<Vec<_>>()).await
    };
    for (task, (usage, ports)) in
        tasks.into_iter().zip(tokio::time::timeout(READ_WAIT, read_all).await.unwrap_or_default())
    {
        (task.usage, task.ports) = (Some(task.usage.unwrap_or_default().and(usage)), ports);
    }
}

fn read(table: &ProcessTable, task: &TaskId, identity: &ProcessIdentity, listeners: &[Listener]) -> (Usage, Vec<u16>) {
    let mut members = members(table, task, identity);
    // The table may be older than the command.
    members.extend(identity.command.filter(|command| !members.contains(command)));
    let mut processes = resources::read(&members);
    let peak_memory_bytes = processes.iter().map(|process| process.memory_bytes).max().unwrap_or(0);
    resources::count_shared_pages_once(&mut processes);
    let reaped_by_keeper = identity.keeper.map_or(0.0, resources::reaped_cpu_secs);
    let usage = Usage {
        cpu_secs: processes.iter().map(|process| process.cpu_secs).sum::<f64>() + reaped_by_keeper,
        peak_memory_bytes,
        memory_bytes: Some(processes.iter().map(|process| process.memory_bytes).sum()),
        processes: Some(processes.len() as u32),
    };
    let living: Vec<_> = processes.iter().map(|process| process.id).collect();
    let mut ports: Vec<u16> = held_by(&living, listeners).iter().map(|listener| listener.address.port()).collect();
    ports.dedup();
    (usage, ports)
}
