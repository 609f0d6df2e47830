//! The operator's calls: listing, draining and forgetting nodes.

use futures_util::{StreamExt, TryStreamExt, stream};
use taskward::{ErrorCode, Result, Task};
use taskward_actors::pool::check_name;

use super::connection::REPLY_TIMEOUT;
use super::node::Node;
use super::state::Fleet;
use super::wire::{NodeMessage, Query};

const NODES_AT_ONCE: usize = 256;

impl Fleet {
    /// Every node that has not been forgotten, by name.
    pub async fn nodes(&self) -> Result<Vec<Node>> {
        self.await_joined().await?;
        let names = self.node_names().await?.into_iter();
        let lookups: Vec<_> = names.map(|name| async move { self.look_up(&name, Query::Load {}).await }).collect();
        let nodes: Vec<Option<Node>> = stream::iter(lookups).buffered(NODES_AT_ONCE).try_collect().await?;
        Ok(nodes.into_iter().flatten().collect())
    }

    /// Asks a node about itself, and falls back on the directory if it does not answer.
    async fn look_up(&self, name: &str, query: Query) -> Result<Option<Node>> {
        match self.query(name, &query, REPLY_TIMEOUT).await {
            Ok((node, _)) => Ok(Some(node)),
            Err(error) if error.code == ErrorCode::Unreachable => self.silent_node(name).await,
            Err(error) => Err(error),
        }
    }

    async fn check_listed(&self, name: &str) -> Result<()> {
        check_name("node", name)?;
        self.await_joined().await?;
        let unknown =
            || ErrorCode::InvalidRequest.with(format!("there is no node {name:?}; list the nodes to see their names"));
        self.is_listed(name).await?.then_some(()).ok_or_else(unknown)
    }

    /// Tells a node to take no more requests, or to take them again. A silent node learns of it when it returns.
    pub async fn drain(&self, name: &str, drained: bool) -> Result<Node> {
        self.check_listed(name).await?;
        self.mark_drained(name, drained).await?;
        let node = self.look_up(name, Query::Refresh {}).await?;
        if node.as_ref().is_none_or(|node| !node.reachable) {
            self.send(name, &NodeMessage::Refresh {}).await?;
        }
        node.ok_or_else(|| {
            ErrorCode::Conflict.with(format!("node {name} has been forgotten; this holds if it returns"))
        })
    }

    /// Forgets a silent node, and returns this submitter's tasks on it, which are now `lost`. Other submitters do the
    /// same with theirs when they next check the node.
    pub async fn forget(&self, name: &str) -> Result<Vec<Task>> {
        self.check_listed(name).await?;
        if self.look_up(name, Query::Load {}).await?.is_some_and(|node| node.reachable) {
            let advice = "drain it and shut it down first, or stop its tasks";
            return Err(ErrorCode::Conflict
                .with(format!("node {name} is up, and only a silent one can be forgotten; {advice}")));
        }
        self.mark_forgotten(name).await?;
        self.send(name, &NodeMessage::Refresh {}).await?;
        self.lose_tasks_on(name).await
    }
}
