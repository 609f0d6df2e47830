//! A process tree that no keeper holds: a direct task's, or what is left of any task after a crash.
//!
//! Its members are found in the process table, and only those that can be proved the task's are touched.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::unix::AsyncFd;
use tokio::sync::mpsc;

use super::interface::{Launched, Process, Reporter};
use super::shared_scan;
use crate::job::persist;
use crate::keeper::protocol::Order;
use crate::life::process::{Event, Exit, Facts, LeftoverProcesses};
use crate::membership::Membership;
use crate::model::{Cause, CauseKind, ProcessId, ProcessIdentity, Record, Signal, TaskConfig, TaskId};
use crate::os::exec::{self, Child};
use crate::os::process::{self, Entry};
use crate::os::process_table::ProcessTable;

/// After each of these pauses, [`kill_all`] looks again.
const KILL_PAUSES: [Duration; 3] = [Duration::from_millis(10), Duration::from_millis(100), Duration::from_secs(1)];

async fn scan(membership: &mut Membership) -> Vec<Entry> {
    members_in(membership, &*shared_scan::process_table_with_task_ids().await)
}

/// The living members. A launch that has not reached its `exec` is killed here, and is not among them: it may stay
/// stuck in the kernel, but with SIGKILL pending it can never run anything.
fn members_in(membership: &mut Membership, table: &ProcessTable) -> Vec<Entry> {
    let launch_name = exec::name_before_exec(&membership.task);
    table.named(&launch_name).iter().for_each(|launch| process::signal(launch.id, &[Signal::KILL]));
    membership.find_in(table).into_iter().filter(|entry| entry.program != launch_name).cloned().collect()
}

/// Kills all that can be proved the task's, but not its keeper. Returns true if nothing is left after a short wait.
pub async fn kill_all(task: &TaskId, identity: &ProcessIdentity) -> bool {
    let mut membership = Membership { keeper: identity.keeper, ..Membership::new(task, identity.command) };
    let mut pauses = KILL_PAUSES.into_iter();
    loop {
        let members = scan(&mut membership).await;
        members.iter().for_each(|entry| process::signal(entry.id, &[Signal::KILL]));
        match pauses.next() {
            Some(pause) if !members.is_empty() => tokio::time::sleep(pause).await,
            _ => return members.is_empty(),
        }
    }
}

/// Kills its members when it is dropped, unless they are gone or are to be left.
pub struct ScannedTree {
    membership: Membership,
    /// The command, until it is reaped.
    child: Option<Child>,
    stop_signals: [Signal; 2],
    kills_on_drop: bool,
}

impl ScannedTree {
    /// `watched` says that the id of the leader's session cannot have passed to a stranger.
    pub fn of_orphans(task: &TaskId, config: &TaskConfig, leader: Option<ProcessId>, watched: bool) -> Self {
        Self {
            membership: Membership { watched, ..Membership::new(task, leader) },
            child: None,
            stop_signals: config.stop_signals(),
            kills_on_drop: true,
        }
    }

    pub fn of_child(task: &TaskId, config: &TaskConfig, child: Child) -> io::Result<Self> {
        let pid = child.pid();
        let mut tree = Self::of_orphans(task, config, None, true);
        tree.child = Some(child);
        tree.membership.leader = process::look_up(pid)?.map(|entry| entry.id);
        Ok(tree)
    }

    pub fn leader(&self) -> Option<ProcessId> {
        self.membership.leader
    }

    /// Kills and reaps a command whose launch was given up. It does not scan, which could find the task's next attempt.
    pub fn abandon(mut self) {
        self.signal(&[], &[Signal::KILL]);
        self.child.as_ref().map(Child::wait);
        self.kills_on_drop = false;
    }

    /// The command's group, while its id is safe to signal.
    fn group(&self) -> Option<i32> {
        self.child.as_ref().map(Child::pid)
    }

    fn signal(&self, members: &[Entry], signals: &[Signal]) {
        self.group().inspect(|&group| process::signal_group(group, signals));
        let outside_group = members.iter().filter(|entry| Some(entry.group) != self.group());
        outside_group.for_each(|entry| process::signal(entry.id, signals));
    }

    /// A handle that wakes when something may have changed, or `None` if the tree is empty.
    async fn next_to_watch(&mut self, killing: bool) -> Option<AsyncFd<Arc<OwnedFd>>> {
        loop {
            let watched = match self.membership.leader.filter(|_| self.child.is_some()) {
                Some(command) => command,
                None => {
                    let members = scan(&mut self.membership).await;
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

    /// Carries out orders until the tree is empty or released. With nobody left to give orders, it kills.
    pub async fn watch(mut self, mut orders: mpsc::UnboundedReceiver<Order>, reporter: Reporter) {
        let (mut stopping, mut killing, mut has_owner) = (false, false, true);
        let mut watched = self.next_to_watch(killing).await;
        while let Some(handle) = &watched {
            let order = tokio::select! {
                order = orders.recv(), if has_owner => order,
                _ = handle.readable() => {
                    if let Some(child) = self.child.take() {
                        child.wait().and_then(Exit::of).inspect(|&exit| reporter.exited(exit));
                        if !stopping && !process::group_exists(child.pid()) {
                            break;
                        }
                    }
                    watched = self.next_to_watch(killing).await;
                    continue;
                }
            };
            has_owner = order.is_some();
            match order.unwrap_or(Order::Kill) {
                Order::Terminate => {
                    stopping = true;
                    let members = scan(&mut self.membership).await;
                    let programs = members.iter().map(|entry| entry.program.as_str());
                    reporter.send(Event::LeftoversFound(LeftoverProcesses::of(programs)));
                    self.signal(&members, &self.stop_signals);
                }
                Order::Kill => {
                    (stopping, killing) = (true, true);
                    let members = scan(&mut self.membership).await;
                    self.signal(&members, &[Signal::KILL]);
                }
                Order::Signal(signal) if self.child.is_some() => self.signal(&[], &[signal]),
                Order::Signal(signal) => {
                    let members = scan(&mut self.membership).await;
                    self.signal(&members, &[signal]);
                }
                Order::Release => {
                    self.kills_on_drop = false;
                    return;
                }
                _ => {}
            }
            if self.child.is_none() {
                watched = self.next_to_watch(killing).await;
            }
        }
        self.kills_on_drop = false;
        reporter.emptied();
    }

    /// Watches the tree in the background. That outlasts the task's actor, so a killed command is still reaped.
    pub fn watch_in_background(self, reporter: Reporter) -> TreeHandle {
        let (handle, orders) = TreeHandle::channel();
        tokio::spawn(self.watch(orders, reporter));
        handle
    }
}

impl Drop for ScannedTree {
    /// The runtime may be gone, so this cannot share a scan.
    fn drop(&mut self) {
        if self.kills_on_drop {
            let table = ProcessTable::read().unwrap_or_default();
            let _ = table.read_task_ids();
            let members = members_in(&mut self.membership, &table);
            self.signal(&members, &[Signal::KILL]);
        }
    }
}

/// Gives orders to a watched [`ScannedTree`].
pub struct TreeHandle(mpsc::UnboundedSender<Order>);

impl TreeHandle {
    pub fn channel() -> (Self, mpsc::UnboundedReceiver<Order>) {
        let (sender, orders) = mpsc::unbounded_channel();
        (Self(sender), orders)
    }
}

impl Process for TreeHandle {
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

/// Takes over a task that nobody has watched for a while, to stop what is left of it.
pub fn sweep(
    task: &TaskId,
    config: &TaskConfig,
    identity: ProcessIdentity,
    loss: Cause,
    reporter: Reporter,
) -> Launched {
    let process =
        Box::new(ScannedTree::of_orphans(task, config, identity.command, false).watch_in_background(reporter));
    let pid = identity.command.map(|command| command.pid.cast_unsigned());
    Launched { pid, process: Some(process), identity, ..Launched::with_facts(Facts::lost(loss)) }
}

/// In another boot, the recorded pids and start times could all be a stranger's.
pub fn is_of_this_boot(record: &Record) -> bool {
    record.boot_id.as_deref() == Some(process::boot_id())
}

pub fn rebooted() -> Launched {
    Launched::over(Facts::lost(Cause::new(CauseKind::Reboot, "the machine restarted while it ran")))
}
