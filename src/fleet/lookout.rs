//! A submitter's watch over its unfinished tasks. It sleeps while there are none.
//!
//! Results come by mail. The lookout finds the nodes that are silent, and makes up for any letter that never comes.

use std::collections::{BTreeMap, HashMap, HashSet};

use futures_util::{StreamExt, stream};
use taskward::{Result, Status, Task, TaskId, Timestamp};
use taskward_actors::pool::{Answer, Call, News, Pools, Report};
use taskward_actors::shared::text;
use tokio::time::Instant;

use super::Fleet;
use super::streams::{self, REQUEST_LIFE, WORK};
use super::wire::{self, Question};

/// How often a node is asked within the time that it may be silent.
const ROUNDS_PER_SILENCE: u32 = 3;
const PLACES_AT_ONCE: usize = 256;
const TASKS_PER_QUESTION: usize = 500;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Place {
    Node(String),
    /// A pool's queue, with the tasks that no node is known to have.
    Queue(String),
}

/// What one round leaves to the next, of one place.
struct Memory {
    heard_at: Instant,
    /// Tasks that were over or gone. Their letters get one round to arrive, as those keep the events in order.
    overdue: HashSet<TaskId>,
}

impl Fleet {
    pub(super) async fn look_out(&self) {
        let mut memories = HashMap::<Place, Memory>::new();
        loop {
            let next_round = Instant::now() + self.settings.silence / ROUNDS_PER_SILENCE;
            if let Ok(tasks) = self.supervisor().await.pooled_tasks().await {
                self.metrics.count_tasks(tasks.iter().map(|(task, _)| task));
                if tasks.is_empty() {
                    memories.clear();
                    self.lookout.notified().await;
                    tokio::time::sleep(self.settings.silence / ROUNDS_PER_SILENCE).await;
                    continue;
                }
                memories = self.round(tasks, memories).await;
            }
            tokio::time::sleep_until(next_round).await;
        }
    }

    async fn round(&self, tasks: Vec<(Task, bool)>, mut last: HashMap<Place, Memory>) -> HashMap<Place, Memory> {
        let mut places = BTreeMap::<Place, Vec<(Task, bool)>>::new();
        for (task, is_sent) in tasks {
            let place = task.node.clone().map_or(Place::Queue(task.pool.clone().unwrap_or_default()), Place::Node);
            places.entry(place).or_default().push((task, is_sent));
        }
        let mut visits = Vec::new();
        for (place, tasks) in places {
            let memory = last.remove(&place).unwrap_or(Memory { heard_at: Instant::now(), overdue: HashSet::new() });
            visits.push(self.visit(place, tasks, memory));
        }
        stream::iter(visits).buffer_unordered(PLACES_AT_ONCE).collect().await
    }

    async fn visit(&self, place: Place, tasks: Vec<(Task, bool)>, mut memory: Memory) -> (Place, Memory) {
        let (tasks, sent): (Vec<Task>, Vec<bool>) = tasks.into_iter().unzip();
        let overdue = match &place {
            _ if !self.has_joined() => None,
            Place::Node(node) => self.check_node(node, &tasks, &memory.overdue).await.ok(),
            Place::Queue(pool) => {
                let queued = tasks.iter().zip(sent).filter_map(|(task, is_sent)| is_sent.then_some(task));
                self.check_queue(pool, queued.collect(), &memory.overdue).await.ok()
            }
        };
        let is_silent = match overdue {
            Some(overdue) => {
                memory = Memory { heard_at: Instant::now(), overdue };
                false
            }
            None if memory.heard_at.elapsed() >= self.settings.silence => true,
            None => return (place, memory),
        };
        for task in tasks.iter().filter(|task| task.unreachable != is_silent) {
            let _ = self.supervisor().await.hear(&task.id, News::Silent(is_silent)).await;
        }
        if let (Place::Node(node), true) = (&place, is_silent && self.has_joined())
            && self.is_forgotten(node).await == Ok(true)
        {
            let _ = self.lose_tasks_on(node).await;
        }
        (place, memory)
    }

    async fn check_node(&self, node: &str, tasks: &[Task], overdue: &HashSet<TaskId>) -> Result<HashSet<TaskId>> {
        let (supervisor, mut over) = (self.supervisor().await, HashSet::new());
        for tasks in tasks.chunks(TASKS_PER_QUESTION) {
            let question = Question::Sync { tasks: tasks.iter().map(|task| task.id.to_string()).collect() };
            let patience = self.settings.silence / ROUNDS_PER_SILENCE;
            let (reports, _): (Vec<Report>, _) = self.ask(node, &question, patience).await?;
            for (task, report) in tasks.iter().zip(reports) {
                let report = match report {
                    Report::Seen(seen) if !seen.status.is_final() => {
                        if task.stopping && !seen.stopping {
                            let _ = self.post_stop(node, task).await;
                        }
                        Report::Seen(seen)
                    }
                    Report::Seen(_) | Report::Dropped { .. } if !overdue.contains(&task.id) => {
                        over.insert(task.id.clone());
                        continue;
                    }
                    Report::Seen(_) => {
                        let (Answer { outcome, .. }, _) = self.call(node, task, Call::Look).await?;
                        Report::Ended(Box::new(outcome))
                    }
                    other => other,
                };
                supervisor.hear(&task.id, News::From(node.into(), report)).await?;
            }
        }
        Ok(over)
    }

    /// A request that has left its queue was claimed by a node that has yet to say so, or it will never run.
    async fn check_queue(&self, pool: &str, tasks: Vec<&Task>, overdue: &HashSet<TaskId>) -> Result<HashSet<TaskId>> {
        let is_empty = streams::subjects(&self.link, WORK, &wire::run_subject(pool, &self.node)).await?.is_empty();
        let mut gone = HashSet::new();
        for task in tasks {
            let reason = if Timestamp::now().since(task.created_at) > REQUEST_LIFE {
                format!("no node is known to have taken it within {}", text::duration(REQUEST_LIFE))
            } else if is_empty {
                "its request is gone from NATS, and no node is known to have taken it".into()
            } else {
                continue;
            };
            if overdue.contains(&task.id) {
                let news = self.withdraw(task, Status::Lost, &reason).await?;
                self.supervisor().await.hear(&task.id, news).await?;
            }
            gone.insert(task.id.clone());
        }
        Ok(gone)
    }

    /// Settles this submitter's tasks on a node as `lost`. If the node returns after all, it stops them.
    pub(super) async fn lose_tasks_on(&self, node: &str) -> Result<Vec<Task>> {
        let (supervisor, mut lost) = (self.supervisor().await, Vec::new());
        for (task, _) in supervisor.pooled_tasks().await? {
            if task.node.as_deref() == Some(node) {
                self.post_stop(node, &task).await?;
                let reason = format!("its node {node} was silent, and was forgotten");
                supervisor.hear(&task.id, News::Over(Status::Lost, reason)).await?;
                lost.push(supervisor.task(&task.id).await?);
            }
        }
        Ok(lost)
    }
}
