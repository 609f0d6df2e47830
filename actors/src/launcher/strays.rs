//! A process tree that no keeper holds: a direct task's, or what is left of any task after a crash.
//!
//! Its members are found in the process table, and only those that can be proved the task's are touched.

use std::collections::HashSet;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use tokio::io::unix::AsyncFd;
use tokio::sync::mpsc;

use super::{Launched, Process, Reporter};
use crate::job::{blocking, persist};
use crate::keeper::protocol::Order;
use crate::life::process::{Census, Event, Exit, Facts};
use crate::model::{Cause, CauseKind, ProcessId, ProcessIdentity, Record, Signal, TASK_ID_VARIABLE, TaskId};
use crate::os::exec::Child;
use crate::os::process::{self, Entry};

/// The ways to tell that a process is the task's.
#[derive(Clone)]
struct Proof {
    /// The `NAME=value` that its processes inherit.
    marker: String,
    /// The command, whose pid is also the id of the task's session.
    leader: Option<ProcessId>,
    /// Whether the session has been watched from its start, so that its id cannot have passed to a stranger.
    watched: bool,
    /// Members of earlier scans, which may have lost their parent since.
    known: HashSet<ProcessId>,
}

impl Proof {
    fn members(&self) -> io::Result<Vec<Entry>> {
        // A supervisor that was started from within the task must not sweep itself, or its other tasks.
        let own_pid = std::process::id().cast_signed();
        let mut table = process::scan(|_| ())?;
        table.retain(|entry| entry.id.pid != own_pid);

        let young_enough = |entry: &&Entry| self.leader.is_none_or(|leader| entry.id.start_ticks >= leader.start_ticks);
        let is_marked =
            |entry: &&Entry| self.known.contains(&entry.id) || process::has_in_environment(entry.id.pid, &self.marker);
        let marked: HashSet<ProcessId> =
            table.iter().filter(young_enough).filter(is_marked).map(|entry| entry.id).collect();
        let session = self.leader.filter(|leader| match table.iter().find(|entry| entry.id.pid == leader.pid) {
            Some(holder) => holder.id == *leader,
            None => self.watched || table.iter().any(|entry| entry.session == leader.pid && marked.contains(&entry.id)),
        });
        let is_root =
            |entry: &Entry| marked.contains(&entry.id) || session.is_some_and(|leader| entry.session == leader.pid);
        Ok(process::with_descendants(table, is_root).into_iter().filter(|entry| entry.alive).collect())
    }
}

/// Kills its members when it is dropped, unless they are gone or were let go.
pub struct Tree {
    proof: Proof,
    /// The command, until it is reaped.
    child: Option<Child>,
    held: bool,
}

impl Tree {
    pub fn unwatched(task: &TaskId, leader: Option<ProcessId>) -> Self {
        let proof =
            Proof { marker: format!("{TASK_ID_VARIABLE}={task}"), leader, watched: false, known: HashSet::new() };
        Self { proof, child: None, held: true }
    }

    pub fn of_child(task: &TaskId, child: Child) -> io::Result<Self> {
        let pid = child.pid();
        let mut tree = Self::unwatched(task, None);
        tree.child = Some(child);
        tree.proof.leader = process::look_up(pid)?.map(|entry| entry.id);
        tree.proof.watched = true;
        Ok(tree)
    }

    pub fn leader(&self) -> Option<ProcessId> {
        self.proof.leader
    }

    /// The command's group, while its id is safe to signal.
    fn group(&self) -> Option<i32> {
        self.child.as_ref().map(Child::pid)
    }

    async fn scan(&mut self) -> Vec<Entry> {
        let members = persist("read the process table", || {
            let proof = self.proof.clone();
            blocking(move || proof.members())
        });
        let members = members.await;
        self.proof.known = members.iter().map(|entry| entry.id).collect();
        members
    }

    fn signal(&self, members: &[Entry], signals: &[Signal]) {
        self.group().inspect(|&group| process::signal_group(group, signals));
        let outside_group = members.iter().filter(|entry| Some(entry.group) != self.group());
        outside_group.for_each(|entry| process::signal(entry.id, signals));
    }

    /// A handle that wakes when something may have changed, or `None` if the tree is empty.
    async fn next_to_watch(&mut self, killing: bool) -> Option<AsyncFd<Arc<OwnedFd>>> {
        loop {
            let watched = match self.proof.leader.filter(|_| self.child.is_some()) {
                Some(command) => command,
                None => {
                    let members = self.scan().await;
                    if killing {
                        self.signal(&members, &[Signal::KILL]);
                    }
                    members.last()?.id
                }
            };
            let open = || async move { process::open(watched)?.map(crate::os::watch::for_reading).transpose() };
            match persist("watch a process", open).await {
                Some(handle) => return Some(handle),
                // If that was the command, the host has reaped it, and its exit is unknown.
                None => self.child = None,
            }
        }
    }

    /// Carries out orders until the tree is empty or let go. With nobody left to give orders, it kills.
    pub async fn watch(mut self, mut orders: mpsc::UnboundedReceiver<Order>, reporter: Reporter) {
        let (mut stopping, mut killing, mut has_owner) = (false, false, true);
        while let Some(handle) = self.next_to_watch(killing).await {
            let order = tokio::select! {
                order = orders.recv(), if has_owner => order,
                _ = handle.readable() => {
                    let Some(child) = self.child.take() else { continue };
                    child.wait().and_then(Exit::of).inspect(|&exit| reporter.exited(exit));
                    if stopping || process::group_exists(child.pid()) { continue } else { break }
                }
            };
            has_owner = order.is_some();
            match order.unwrap_or(Order::Kill) {
                Order::Terminate => {
                    stopping = true;
                    let members = self.scan().await;
                    reporter.send(Event::Found(Census::of(members.iter().map(|entry| entry.program.as_str()))));
                    self.signal(&members, &[Signal::TERM, Signal::CONT]);
                }
                Order::Kill => {
                    (stopping, killing) = (true, true);
                    let members = self.scan().await;
                    self.signal(&members, &[Signal::KILL]);
                }
                Order::Signal(signal) if self.child.is_some() => self.signal(&[], &[signal]),
                Order::Signal(signal) => {
                    let members = self.scan().await;
                    self.signal(&members, &[signal]);
                }
                Order::Release => {
                    self.held = false;
                    return;
                }
                _ => {}
            }
        }
        self.held = false;
        reporter.emptied();
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        if self.held {
            self.signal(&self.proof.members().unwrap_or_default(), &[Signal::KILL]);
        }
    }
}

/// Gives orders to a watched [`Tree`].
pub struct Orders(pub mpsc::UnboundedSender<Order>);

impl Process for Orders {
    fn terminate(&mut self) {
        let _ = self.0.send(Order::Terminate);
    }

    fn kill(&mut self) {
        let _ = self.0.send(Order::Kill);
    }

    fn signal(&mut self, signal: Signal) {
        let _ = self.0.send(Order::Signal(signal));
    }

    fn release(&mut self) {
        let _ = self.0.send(Order::Release);
    }
}

/// Watches the tree in the background. That outlasts the task's actor, so a killed command is still reaped.
pub fn hold(tree: Tree, reporter: Reporter) -> Orders {
    let (orders, inbox) = mpsc::unbounded_channel();
    tokio::spawn(tree.watch(inbox, reporter));
    Orders(orders)
}

/// Takes up a task that nobody has watched for a while, to stop what is left of it.
pub fn sweep(task: &TaskId, identity: ProcessIdentity, loss: Cause, reporter: Reporter) -> Launched {
    let process = Box::new(hold(Tree::unwatched(task, identity.command), reporter));
    let pid = identity.command.map(|command| command.pid.cast_unsigned());
    Launched { pid, process: Some(process), identity, ..Launched::known(Facts::lost(loss)) }
}

/// In another boot, the recorded pids and start times could all be a stranger's.
pub fn is_of_this_boot(record: &Record) -> bool {
    record.boot_id.as_deref() == Some(process::boot_id())
}

pub fn rebooted() -> Launched {
    Launched::over(Facts::lost(Cause::new(CauseKind::Reboot, "the machine restarted while it ran")))
}
