//! A submitter's regular check of its unfinished pooled tasks. It sleeps while there are none.
//!
//! Results normally arrive as messages. The monitor finds nodes that are silent, fetches results whose messages never
//! arrive, and ends as `lost` the tasks whose requests no worker will get.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use taskward::{ErrorCode, Result, Status, Task, TaskId, Timestamp};
use taskward_actors::pool::{Answer, Call, News, NodeReport, Pools};
use taskward_actors::shared::text;
use tokio::time::Instant;

use super::queue::Queue;
use super::state::Fleet;
use super::streams::{self, REQUEST_LIFE, WORK};
use super::wire::{self, Query};
use super::worker::REPAIR_INTERVAL;

/// How often a node is asked within the time that it may be silent.
const ROUNDS_PER_SILENCE: u32 = 3;
const LOCATIONS_AT_ONCE: usize = 256;
const TASKS_PER_QUERY: usize = 500;
/// How long a request that its pool's consumer has passed is kept, so that a worker can replace the consumer first.
const TIME_TO_REPAIR: Duration = REPAIR_INTERVAL.saturating_add(Duration::from_secs(5));

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Location {
    Node(String),
    /// A pool's queue, for the tasks that no node is known to have.
    Queue(String),
}

/// What earlier rounds have learned about one location.
struct History<'a> {
    answered_at: Instant,
    /// Tasks that had ended, or had left the queue, in the last round. Their messages get one more round to arrive,
    /// because only the messages keep a task's events in order.
    overdue: HashSet<TaskId>,
    requests: HashMap<TaskId, QueuedRequest>,
    /// The pool's queue, unless this node's permissions do not let it see the consumer.
    queue: Option<Queue<'a>>,
}

#[derive(Clone, Copy)]
struct QueuedRequest {
    /// Its sequence number in the stream is at most this.
    max_sequence: u64,
    /// When a consumer of the pool was first seen to be past that number.
    passed_at: Option<Instant>,
}

impl Fleet {
    pub(super) async fn monitor_remote_tasks(&self) {
        let (interval, mut histories) = (self.settings.silence / ROUNDS_PER_SILENCE, HashMap::new());
        loop {
            let next_round = Instant::now() + interval;
            if let Ok(tasks) = self.supervisor().await.pooled_tasks().await {
                self.metrics.count_tasks(tasks.iter().map(|(task, _)| task));
                if tasks.is_empty() {
                    histories.clear();
                    self.wake_monitor.notified().await;
                    tokio::time::sleep(interval).await;
                    continue;
                }
                histories = self.check_all(tasks, histories).await;
            }
            tokio::time::sleep_until(next_round).await;
        }
    }

    /// One round. Each task comes with whether its request has been sent.
    async fn check_all<'a>(
        &'a self,
        tasks: Vec<(Task, bool)>,
        mut histories: HashMap<Location, History<'a>>,
    ) -> HashMap<Location, History<'a>> {
        let mut locations = BTreeMap::<Location, Vec<(Task, bool)>>::new();
        for (task, is_sent) in tasks {
            let queue = || Location::Queue(task.pool.clone().unwrap_or_default());
            locations.entry(task.node.clone().map_or_else(queue, Location::Node)).or_default().push((task, is_sent));
        }
        let mut checks = Vec::new();
        for (location, tasks) in locations {
            let history = histories.remove(&location).unwrap_or_else(|| self.new_history(&location));
            checks.push(self.check_location(location, tasks, history));
        }
        stream::iter(checks).buffer_unordered(LOCATIONS_AT_ONCE).collect().await
    }

    fn new_history(&self, location: &Location) -> History<'_> {
        let queue = match location {
            Location::Node(_) => None,
            Location::Queue(pool) => Some(Queue::of_pool(&self.nats, pool)),
        };
        History { answered_at: Instant::now(), overdue: HashSet::new(), requests: HashMap::new(), queue }
    }

    async fn check_location<'a>(
        &self,
        location: Location,
        tasks: Vec<(Task, bool)>,
        mut history: History<'a>,
    ) -> (Location, History<'a>) {
        let (tasks, sent): (Vec<Task>, Vec<bool>) = tasks.into_iter().unzip();
        let overdue = match &location {
            _ if !self.has_joined() => None,
            Location::Node(node) => self.check_node(node, &tasks, &history.overdue).await.ok(),
            Location::Queue(pool) => {
                let queued = tasks.iter().zip(sent).filter_map(|(task, is_sent)| is_sent.then_some(task));
                self.check_queue(pool, queued.collect(), &mut history).await.ok()
            }
        };
        let is_silent = match overdue {
            Some(overdue) => {
                (history.answered_at, history.overdue) = (Instant::now(), overdue);
                false
            }
            None if history.answered_at.elapsed() >= self.settings.silence => true,
            None => return (location, history),
        };
        for task in tasks.iter().filter(|task| task.unreachable != is_silent) {
            let _ = self.supervisor().await.apply_news(&task.id, News::Silent(is_silent)).await;
        }
        if let (Location::Node(node), true) = (&location, is_silent && self.has_joined())
            && self.is_forgotten(node).await == Ok(true)
        {
            let _ = self.lose_tasks_on(node).await;
        }
        (location, history)
    }

    /// Returns the tasks that have ended on the node, and whose results have not arrived.
    async fn check_node(&self, node: &str, tasks: &[Task], overdue: &HashSet<TaskId>) -> Result<HashSet<TaskId>> {
        let (supervisor, mut ended) = (self.supervisor().await, HashSet::new());
        for tasks in tasks.chunks(TASKS_PER_QUERY) {
            let query = Query::Sync { tasks: tasks.iter().map(|task| task.id.to_string()).collect() };
            let timeout = self.settings.silence / ROUNDS_PER_SILENCE;
            let (reports, _): (Vec<NodeReport>, _) = self.query(node, &query, timeout).await?;
            for (task, report) in tasks.iter().zip(reports) {
                let report = match report {
                    NodeReport::Seen(seen) if !seen.status.is_final() => {
                        if task.stopping && !seen.stopping {
                            let _ = self.send_stop(node, task).await;
                        }
                        NodeReport::Seen(seen)
                    }
                    NodeReport::Seen(_) | NodeReport::Dropped { .. } if !overdue.contains(&task.id) => {
                        ended.insert(task.id.clone());
                        continue;
                    }
                    NodeReport::Seen(_) => {
                        let (Answer { outcome, .. }, _) = self.call(node, task, Call::Look).await?;
                        NodeReport::Ended(Box::new(outcome))
                    }
                    other => other,
                };
                supervisor.apply_news(&task.id, News::From(node.into(), report)).await?;
            }
        }
        Ok(ended)
    }

    /// Returns the tasks whose requests no worker will get. Either a worker has claimed such a request and has not
    /// reported it, or NATS has lost it. It is not sent again, because NATS may have lost its claim too.
    async fn check_queue(&self, pool: &str, tasks: Vec<&Task>, history: &mut History<'_>) -> Result<HashSet<TaskId>> {
        let own = streams::contents(&self.nats, WORK, &wire::run_subject(pool, &self.node)).await?;
        let (passed_sequence, earlier) = (history.passed_sequence().await, std::mem::take(&mut history.requests));
        let mut gone = HashSet::new();
        for task in tasks {
            let earlier = earlier.get(&task.id);
            let max_sequence = earlier.map_or(u64::MAX, |request| request.max_sequence).min(own.last_sequence);
            let is_passed = max_sequence <= passed_sequence;
            let passed_at = earlier.and_then(|request| request.passed_at).or(is_passed.then(Instant::now));
            history.requests.insert(task.id.clone(), QueuedRequest { max_sequence, passed_at });

            let reason = if Timestamp::now().since(task.created_at) > REQUEST_LIFE {
                format!("no node is known to have taken it within {}", text::duration(REQUEST_LIFE))
            } else if own.counts.is_empty() {
                "its request is gone from NATS, and no node is known to have taken it".into()
            } else if is_passed && passed_at.is_some_and(|at| at.elapsed() >= TIME_TO_REPAIR) {
                "NATS has lost or skipped its request, and no node is known to have taken it".into()
            } else {
                continue;
            };
            if history.overdue.contains(&task.id) {
                let news = self.withdraw(task, Status::Lost, &reason).await?;
                self.supervisor().await.apply_news(&task.id, news).await?;
            }
            gone.insert(task.id.clone());
        }
        Ok(gone)
    }

    /// Ends this submitter's tasks on a node as `lost`. If the node returns after all, it stops them.
    pub(super) async fn lose_tasks_on(&self, node: &str) -> Result<Vec<Task>> {
        let (supervisor, mut lost) = (self.supervisor().await, Vec::new());
        for (task, _) in supervisor.pooled_tasks().await? {
            if task.node.as_deref() == Some(node) {
                self.send_stop(node, &task).await?;
                let reason = format!("its node {node} was silent, and was forgotten");
                supervisor.apply_news(&task.id, News::Over(Status::Lost, reason)).await?;
                lost.push(supervisor.task(&task.id).await?);
            }
        }
        Ok(lost)
    }
}

impl History<'_> {
    /// The sequence number up to which the pool's consumer will deliver nothing more, or 0 if that is unknown.
    ///
    /// The submitter repairs the consumer too, if it may, because workers of an older release do not.
    async fn passed_sequence(&mut self) -> u64 {
        let Some(queue) = &self.queue else { return 0 };
        let repaired = queue.repair().await;
        if repaired.as_ref().is_err_and(|error| error.code == ErrorCode::InvalidRequest) {
            self.queue = None;
        }
        repaired.unwrap_or(0)
    }
}
