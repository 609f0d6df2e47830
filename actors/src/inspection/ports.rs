//! Whose port is it?

use std::fmt;
use std::sync::Arc;

use super::listening::listening;
use super::table;
use crate::job::blocking;
use crate::membership::members;
use crate::model::{Outcome, ProcessId, Record, Task, text};
use crate::os::listeners::{self, Listener};
use crate::os::process;

/// In lower case: how programs say that a port is taken.
const PORT_IS_TAKEN: [&str; 6] = [
    "address already in use",
    "eaddrinuse",
    "is already in use",
    "addrinuse",
    "address in use",
    "port is already allocated",
];

pub enum Holder {
    Task(Box<Task>),
    Program {
        name: String,
        pid: i32,
    },
    /// This user may not see the process's descriptors.
    Hidden,
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Task(task) => {
                write!(f, "task {} ({}) of session {:?}", task.id, text::abridged(&task.name, 60), task.session)
            }
            Self::Program { name, pid } => write!(f, "the program {name} (pid {pid}), which is in no task"),
            Self::Hidden => write!(f, "a program of another user or container"),
        }
    }
}

/// Those of the listeners that these processes hold, by port.
pub(super) fn held_by(processes: &[ProcessId], listeners: &[Listener]) -> Vec<Listener> {
    let mut held = listeners::held_by(&Vec::from_iter(processes.iter().map(|id| id.pid)), listeners);
    held.sort_by_key(|listener| listener.address.port());
    held
}

/// Those of the listeners that are the task's, by port.
pub async fn own_listeners(record: &Record, listeners: Vec<Listener>) -> Vec<Listener> {
    if listeners.is_empty() {
        return listeners;
    }
    let members = members(&*table::current().await, &record.task.id, &record.identity);
    blocking(move || held_by(&members, &listeners)).await
}

/// This reads the descriptors of every process, so ask only once for each listener. `tasks` are all that have processes.
pub async fn holder_of(listener: Listener, tasks: Vec<Arc<Record>>) -> Holder {
    let table = table::current().await;
    blocking(move || {
        let holds = |pid| !listeners::held_by(&[pid], &[listener]).is_empty();
        let is_holder =
            |record: &&Arc<Record>| members(&table, &record.task.id, &record.identity).iter().any(|id| holds(id.pid));
        if let Some(record) = tasks.iter().find(is_holder) {
            return Holder::Task(Box::new(record.task.clone()));
        }
        match process::scan().unwrap_or_default().into_iter().find(|entry| holds(entry.id.pid)) {
            Some(entry) => Holder::Program { name: text::one_line(&entry.program, 64), pid: entry.id.pid },
            None => Holder::Hidden,
        }
    })
    .await
}

/// If the task has failed because a port was taken: who has that port. `tasks` is awaited only then.
pub async fn hint_for_port_in_use(outcome: &Outcome, tasks: impl Future<Output = Vec<Arc<Record>>>) -> Option<String> {
    let texts = outcome.errors.iter().map(|excerpt| &excerpt.text).chain([&outcome.output]);
    let lines: Vec<String> = texts.flat_map(|text| text.lines()).map(str::to_lowercase).collect();
    let complaints: Vec<&String> =
        lines.iter().filter(|line| PORT_IS_TAKEN.iter().any(|words| line.contains(words))).collect();
    if complaints.is_empty() {
        return None;
    }
    // Many programs do not name the port where they complain, so any number nearby that is a taken port will do.
    let listeners = listening().await;
    let clues = complaints.into_iter().chain([&outcome.task.command]).chain(lines.iter().rev());
    let mut numbers = clues.flat_map(|clue| possible_ports(clue));
    let named = numbers.find_map(|port| listeners.iter().find(|listener| listener.address.port() == port));
    let tasks = tasks.await;
    let listener = match named {
        Some(&listener) => listener,
        // Otherwise the likeliest is an earlier start of the same command.
        None => {
            let is_same = |record: &&Arc<Record>| {
                record.task.command == outcome.task.command && record.task.id != outcome.task.id
            };
            *own_listeners(tasks.iter().find(is_same)?, listeners).await.first()?
        }
    };
    Some(format!("Port {} is held by {}.", listener.address.port(), holder_of(listener, tasks).await))
}

/// The numbers in `text` that stand alone, as a port's does: not within a word, an address or a version.
fn possible_ports(text: &str) -> impl Iterator<Item = u16> {
    let without_errno = text.split("errno ").enumerate().map(|(index, part)| match index {
        0 => part,
        _ => part.trim_start_matches(|c: char| c.is_ascii_digit()),
    });
    let words = without_errno.flat_map(|part| part.split(|c: char| !c.is_alphanumeric() && c != '.'));
    words.filter_map(|word| word.trim_end_matches('.').parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_a_number_that_stands_alone() {
        let ports = |text| possible_ports(text).collect::<Vec<_>>();
        assert_eq!(ports("listen eaddrinuse: address already in use 127.0.0.1:5173."), [5173]);
        assert_eq!(ports("[errno 98] error while attempting to bind on address ('::1', 8000) with python3"), [1, 8000]);
    }
}
