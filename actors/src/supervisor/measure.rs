//! Reading what running tasks use, when a caller asks.

use std::time::Duration;

use super::Supervisor;
use crate::inspection::add_usage_and_ports;
use crate::model::{Status, Task};
use crate::pool::Call;
use crate::registry::Query;

const NODE_WAIT: Duration = Duration::from_secs(1);

impl Supervisor {
    /// Fills in `ports`, and the present `usage`, of those of the tasks that are running. This takes a few milliseconds.
    ///
    /// The node of a pooled task is asked only if that is the only task. A task that cannot be read is left as it is.
    pub async fn measure(&self, tasks: &mut [Task]) {
        if let [task @ Task { status: Status::Running, node: Some(_), unreachable: false, .. }] = tasks {
            if let Ok(Ok((answer, _))) = tokio::time::timeout(NODE_WAIT, self.call_node(task, Call::Look)).await {
                (task.usage, task.ports) = (answer.outcome.task.usage, answer.outcome.task.ports);
            }
            return;
        }
        let running: Vec<_> = tasks.iter_mut().filter(|task| task.pid.is_some() && !task.status.is_final()).collect();
        if running.is_empty() {
            return;
        }
        let ids = running.iter().map(|task| task.id.clone()).collect();
        let found = self.query(|reply| Query::Find(ids, reply)).await.unwrap_or_default();
        let identities = found.into_iter().map(|live| Some(live?.watcher.now().record.identity.clone()));
        let local = running
            .into_iter()
            .zip(identities)
            .filter_map(|(task, identity)| Some((task, identity.filter(|identity| identity.command.is_some())?)));
        add_usage_and_ports(local.collect()).await;
    }
}
