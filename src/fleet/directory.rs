//! The directory: a bucket that lists the fleet's nodes, and whether each is drained or forgotten.
//!
//! Whether a node is up, and its load, are asked of the node itself. So there is no heartbeat, and no clocks are compared.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use taskward::Result;

use super::node::Node;
use super::state::{Fleet, SESSION};
use super::streams::{self, DIRECTORY};
use super::wire;

const PROGRAM: &str = env!("CARGO_PKG_VERSION");

/// Under the key `NODE.info`, which the node writes whenever it connects.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Info {
    pools: Vec<String>,
    program: String,
    forgotten: bool,
}

/// Under the key `NODE.drain`, which only operators write.
#[derive(Serialize, Deserialize)]
struct Drain {
    drained: bool,
}

impl Fleet {
    async fn read_entry<T: DeserializeOwned>(&self, node: &str, key: &str) -> Result<Option<T>> {
        Ok(DIRECTORY.get(&self.nats, &format!("{node}.{key}")).await?.and_then(|value| wire::decode(&value).ok()))
    }

    async fn write_entry(&self, node: &str, key: &str, value: &impl Serialize) -> Result<()> {
        DIRECTORY.put(&self.nats, &format!("{node}.{key}"), wire::encode(value)).await
    }

    async fn is_drained(&self, node: &str) -> Result<bool> {
        Ok(self.read_entry(node, "drain").await?.is_some_and(|Drain { drained }| drained))
    }

    pub(super) async fn is_forgotten(&self, node: &str) -> Result<bool> {
        Ok(self.read_entry(node, "info").await?.is_some_and(|info: Info| info.forgotten))
    }

    pub(super) async fn is_listed(&self, node: &str) -> Result<bool> {
        Ok(self.read_entry::<Info>(node, "info").await?.is_some())
    }

    /// The names of all nodes, in order. Forgotten ones are included.
    pub(super) async fn node_names(&self) -> Result<Vec<String>> {
        let entries = streams::contents(&self.nats, &DIRECTORY.stream(), &DIRECTORY.subject("*.info")).await?;
        Ok(entries.counts.keys().filter_map(|subject| subject.rsplit('.').nth(1).map(str::to_owned)).collect())
    }

    /// What the directory says of a node that does not answer. `None` if it is unknown or forgotten.
    pub(super) async fn silent_node(&self, name: &str) -> Result<Option<Node>> {
        let Some(Info { pools, program: version, forgotten: false }) = self.read_entry(name, "info").await? else {
            return Ok(None);
        };
        let drained = self.is_drained(name).await?;
        Ok(Some(Node { name: name.into(), reachable: false, drained, pools, running: None, slots: None, version }))
    }

    pub(super) async fn mark_drained(&self, node: &str, drained: bool) -> Result<()> {
        self.write_entry(node, "drain", &Drain { drained }).await
    }

    pub(super) async fn mark_forgotten(&self, node: &str) -> Result<()> {
        self.write_entry(node, "info", &Info { forgotten: true, ..Info::default() }).await
    }

    /// Adds this node to the directory, and reads whether it is drained.
    pub(super) async fn register(&self) -> Result<()> {
        let info = Info { pools: self.settings.pools.clone(), program: PROGRAM.into(), forgotten: false };
        self.write_entry(&self.node, "info", &info).await?;
        let _guard = self.claim_lock.lock().await;
        let drained = self.is_drained(&self.node).await?;
        self.drained.send_replace(drained);
        self.metrics.drained.set(u8::from(drained));
        Ok(())
    }

    pub(super) async fn load(&self) -> Result<Node> {
        let session = self.supervisor().await.session(SESSION).await?;
        let pools = self.settings.pools.clone();
        Ok(Node {
            name: self.node.clone(),
            reachable: true,
            drained: *self.drained.borrow(),
            running: Some(session.running + session.queued),
            slots: Some(if pools.is_empty() { 0 } else { session.slots }),
            pools,
            version: PROGRAM.into(),
        })
    }
}
