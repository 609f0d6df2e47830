//! A view of the whole supervisor that is kept up to date, for the web console.
//!
//! Events would not do. There is none for queueing, removal, output or a delivery's health, and each would cost
//! every task a write to the store. A watch costs nothing until there is one.

use std::collections::{HashMap, HashSet};

use futures_util::future::{BoxFuture, FutureExt};
use futures_util::stream::{FuturesUnordered, StreamExt};
use serde::Serialize;

use super::Supervisor;
use crate::delivery::DeliveryStatus;
use crate::job::ask;
use crate::model::{ListQuery, Result, Session, Size, Status, Task, TaskId, Timestamp, Usage, text};
use crate::registry::{Overview, Query};
use crate::root;
use crate::store::{Db, FinalKey};

const FINAL_TASKS: u32 = 10_000;
/// How many records are read before the store's other callers get a turn.
const BATCH: usize = 250;
const COMMAND_CHARS: usize = 2000;

/// Follows every live task, and the latest final ones. It consumes no notice.
pub struct OverviewWatch {
    supervisor: Supervisor,
    live: HashMap<TaskId, Task>,
    finals: HashMap<FinalKey, TaskId>,
    triggers: FuturesUnordered<BoxFuture<'static, ()>>,
}

/// What one look has found.
#[derive(Serialize)]
pub struct OverviewUpdate {
    now: Timestamp,
    /// The tasks that are new or different since the last look.
    changed: Vec<Task>,
    /// Those that were removed, or are no longer among the latest.
    gone: Vec<TaskId>,
    /// How many are stored.
    total: u64,
    sessions: Vec<Session>,
    deliveries: Vec<DeliveryStatus>,
    admission: bool,
    slots: u32,
    queue: u32,
    total_bytes: Size,
}

/// What a running task uses now. Nothing announces a change of this, so a watch does not have it.
#[derive(Serialize)]
pub struct Measurement {
    id: TaskId,
    usage: Option<Usage>,
    ports: Vec<u16>,
    memory_limit: Option<Size>,
}

impl Supervisor {
    /// Measures every task that runs on this machine.
    #[doc(hidden)]
    pub async fn measure_running(&self) -> Result<Vec<Measurement>> {
        let live = self.query(Query::Overview).await?.tasks.into_iter();
        let running = live.filter(|live| live.task.status == Status::Running && live.task.pool.is_none());
        let (limits, mut tasks): (Vec<_>, Vec<_>) =
            running.map(|live| (live.watcher.now().record.config.memory, live.task)).unzip();
        self.measure(&mut tasks).await;
        let measurement =
            |(Task { id, usage, ports, .. }, memory_limit)| Measurement { id, usage, ports, memory_limit };
        Ok(tasks.into_iter().zip(limits).map(measurement).collect())
    }

    /// A watch that has seen nothing yet.
    #[doc(hidden)]
    pub fn watch_overview(&self) -> OverviewWatch {
        let (live, finals, triggers) = Default::default();
        OverviewWatch { supervisor: self.clone(), live, finals, triggers }
    }
}

impl OverviewWatch {
    /// Sleeps until there may be something new to find. Before the first look, there is.
    pub async fn changed(&mut self) {
        self.triggers.next().await;
    }

    /// After an error the watch is of no further use.
    pub async fn look(&mut self) -> Result<OverviewUpdate> {
        let Overview { tasks, sessions, admission, mut changes } = self.supervisor.query(Query::Overview).await?;
        let (tasks, watchers): (Vec<_>, Vec<_>) = tasks.into_iter().map(|live| (live.task, live.watcher)).unzip();
        let routes = ask(&self.supervisor.0.root, root::Message::Routes).await?;
        self.triggers = watchers.into_iter().map(|watcher| watcher.changed().boxed()).collect();
        self.triggers.extend(routes.iter().map(|route| route.changed().boxed()));
        self.triggers.push(async move { drop(changes.changed().await) }.boxed());

        let context = self.supervisor.0.context.clone();
        let count = ListQuery { limit: Some(1), ..ListQuery::default() };
        let (latest, list) =
            context.store.scan(move |db| Ok((db.latest_final(FINAL_TASKS)?, db.list(&count)?))).await?;
        let mut gone = self.forget_all_but(&latest);
        let mut changed = self.learn(latest).await?;

        // A task that has ended since the registry answered is among the final ones too, and they know better.
        let ended: HashSet<&TaskId> = changed.iter().map(|task| &task.id).collect();
        let live: Vec<Task> = tasks.into_iter().filter(|task| !ended.contains(&task.id)).collect();
        let different: Vec<Task> = live.iter().filter(|task| self.live.get(&task.id) != Some(task)).cloned().collect();
        let before = std::mem::replace(&mut self.live, live.into_iter().map(|task| (task.id.clone(), task)).collect());
        gone.extend(before.into_keys().filter(|id| !self.live.contains_key(id) && !ended.contains(id)));
        changed.extend(different);
        changed.iter_mut().for_each(|task| task.command = text::abridged_lines(&task.command, COMMAND_CHARS));

        Ok(OverviewUpdate {
            now: Timestamp::now(),
            changed,
            gone,
            total: list.map_or(0, |list| list.total),
            sessions,
            deliveries: routes.iter().map(|route| route.status()).collect(),
            admission,
            slots: context.limits.slots,
            queue: context.limits.queue,
            total_bytes: context.limits.total_bytes,
        })
    }

    fn forget_all_but(&mut self, latest: &[FinalKey]) -> Vec<TaskId> {
        let latest: HashSet<&FinalKey> = latest.iter().collect();
        self.finals.extract_if(|key, _| !latest.contains(key)).map(|(_, id)| id).collect()
    }

    /// Reads the final tasks that it has not seen before.
    async fn learn(&mut self, mut latest: Vec<FinalKey>) -> Result<Vec<Task>> {
        latest.retain(|key| !self.finals.contains_key(key));
        let mut tasks = Vec::new();
        for batch in latest.chunks(BATCH).map(<[_]>::to_vec) {
            let read = move |db: &Db| batch.into_iter().map(|it| Ok((it, db.final_task(it)?))).collect();
            let found: Vec<_> = self.supervisor.0.context.store.scan(read).await?;
            for (key, task) in found {
                let Some(task) = task else { continue };
                self.finals.insert(key, task.id.clone());
                tasks.push(task);
            }
        }
        Ok(tasks)
    }
}
