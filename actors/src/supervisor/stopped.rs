//! Waiting for the tasks that a stop was sent to.

use std::time::Duration;

use tokio::time::Instant;

use super::lookup::Found;
use super::{Supervisor, Wait};
use crate::feed::End;
use crate::model::{ErrorCode, Result, Task};

const LAST_CHANCE: Duration = Duration::from_secs(1);

impl Supervisor {
    pub(super) async fn await_all(&self, tasks: Vec<Found>, consume_for: Option<&str>) -> Result<Vec<Task>> {
        let (mut ended, mut silent) = (Vec::with_capacity(tasks.len()), Vec::new());
        for mut found in tasks {
            // Unlike a wait, a stop has done its work by then, and should not hang on a full disk or a silent node.
            if let Some(progress) = &mut found.watcher
                && let Some(now) =
                    progress.until(|now| now.end.is_some() || now.store_error.is_some() || now.unreachable).await
                && now.end.is_none()
            {
                now.store_error.map_or(Ok(()), Err)?;
                silent.push(found);
                continue;
            }
            // A stop of many tasks can catch one whose start is then refused.
            if found
                .watcher
                .as_ref()
                .is_some_and(|watcher| matches!(watcher.now().end.as_deref(), Some(End::Refused(_))))
            {
                continue;
            }
            let wait = Wait { session: consume_for.map(str::to_owned), ..Wait::default() };
            let consume = consume_for == Some(&wait.reader_of(&found.task));
            ended.push(self.await_one(found, Wait { consume, ..wait }).await?.task);
        }
        if !silent.is_empty() {
            ended.extend(Box::pin(self.await_all(last_chance(silent).await?, consume_for)).await?);
        }
        Ok(ended)
    }
}

/// The end of a stop, for those of its tasks that were unreachable: their nodes get a moment to have just come back.
async fn last_chance(mut silent: Vec<Found>) -> Result<Vec<Found>> {
    let deadline = Instant::now() + LAST_CHANCE;
    let mut unconfirmed = Vec::new();
    for Found { task, watcher: progress } in &mut silent {
        if let Some(progress) = progress
            && !matches!(tokio::time::timeout_at(deadline, progress.end_within(None)).await, Ok(Some(_)))
        {
            unconfirmed.push(&*task);
        }
    }
    let Some(Task { id, node, .. }) = unconfirmed.first() else { return Ok(silent) };
    let others = if unconfirmed.len() > 1 { format!(" and {} more", unconfirmed.len() - 1) } else { String::new() };
    let (who, advice) = match node {
        Some(node) => {
            (format!("node {node}"), format!("; if it will not come back, run `taskward fleet forget {node}`"))
        }
        None => ("NATS".to_owned(), String::new()),
    };
    let message =
        format!("the stop of task {id}{others} is recorded, and will be carried out when {who} can be reached");
    Err(ErrorCode::Unreachable.with(message + &advice))
}
