//! The nodes that a fleet has had, and what operators have decided about them.
//!
//! The roster says who exists. Whether a node is up, and its load, are asked of the node itself, so there is no
//! heartbeat and no comparing of clocks.

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use taskward::{ErrorCode, Result, Task};
use taskward_actors::pool::check_name;

use super::link::PATIENCE;
use super::streams::{self, ROSTER};
use super::wire::{self, Letter, Question};
use super::{Fleet, Node, SESSION};

const NODES_AT_ONCE: usize = 256;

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
    async fn entry<T: DeserializeOwned>(&self, node: &str, key: &str) -> Result<Option<T>> {
        Ok(ROSTER.get(&self.link, &format!("{node}.{key}")).await?.and_then(|value| wire::decode(&value).ok()))
    }

    async fn enter(&self, node: &str, key: &str, value: &impl Serialize) -> Result<()> {
        ROSTER.put(&self.link, &format!("{node}.{key}"), wire::encode(value)).await
    }

    async fn is_drained(&self, node: &str) -> Result<bool> {
        Ok(self.entry(node, "drain").await?.is_some_and(|Drain { drained }| drained))
    }

    pub(super) async fn is_forgotten(&self, node: &str) -> Result<bool> {
        Ok(self.entry(node, "info").await?.is_some_and(|info: Info| info.forgotten))
    }

    /// Puts this node on the roster, and heeds what that says of it.
    pub(super) async fn enrol(&self) -> Result<()> {
        let info = Info { pools: self.settings.pools.clone(), program: PROGRAM.into(), forgotten: false };
        self.enter(&self.node, "info", &info).await?;
        let _turn = self.taking.lock().await;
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

    /// Every node that has not been forgotten, by name.
    pub async fn nodes(&self) -> Result<Vec<Node>> {
        self.await_joined().await?;
        let mut subjects = streams::subjects(&self.link, &ROSTER.stream(), &ROSTER.subject("*.info")).await?;
        subjects.sort_unstable();
        let names = subjects.into_iter().filter_map(|subject| subject.rsplit('.').nth(1).map(str::to_owned));
        let looks: Vec<_> = names.map(|name| async move { self.look_up(&name, Question::Load {}).await }).collect();
        let nodes: Vec<Option<Node>> = stream::iter(looks).buffered(NODES_AT_ONCE).try_collect().await?;
        Ok(nodes.into_iter().flatten().collect())
    }

    /// What a node says of itself, or else what the roster does.
    async fn look_up(&self, name: &str, question: Question) -> Result<Option<Node>> {
        match self.ask(name, &question, PATIENCE).await {
            Ok((node, _)) => return Ok(Some(node)),
            Err(error) if error.code != ErrorCode::Unreachable => return Err(error),
            Err(_) => {}
        }
        let Some(Info { pools, program: version, forgotten: false }) = self.entry(name, "info").await? else {
            return Ok(None);
        };
        let drained = self.is_drained(name).await?;
        Ok(Some(Node { name: name.into(), reachable: false, drained, pools, running: None, slots: None, version }))
    }

    async fn known(&self, name: &str) -> Result<()> {
        check_name("node", name)?;
        self.await_joined().await?;
        let unknown =
            || ErrorCode::InvalidRequest.with(format!("there is no node {name:?}; list the nodes to see their names"));
        self.entry::<Info>(name, "info").await?.map(drop).ok_or_else(unknown)
    }

    /// Has a node take no more requests, or take them again. One that is silent learns of it when it returns.
    pub async fn drain(&self, name: &str, drained: bool) -> Result<Node> {
        self.known(name).await?;
        self.enter(name, "drain", &Drain { drained }).await?;
        let node = self.look_up(name, Question::Refresh {}).await?;
        if node.as_ref().is_none_or(|node| !node.reachable) {
            self.post(name, &Letter::Refresh {}).await?;
        }
        node.ok_or_else(|| {
            ErrorCode::Conflict.with(format!("node {name} has been forgotten; this holds if it returns"))
        })
    }

    /// Gives a silent node up. Returns this submitter's tasks on it. Other submitters settle theirs as they notice.
    pub async fn forget(&self, name: &str) -> Result<Vec<Task>> {
        self.known(name).await?;
        if self.look_up(name, Question::Load {}).await?.is_some_and(|node| node.reachable) {
            let advice = "drain it and shut it down first, or stop its tasks";
            return Err(ErrorCode::Conflict
                .with(format!("node {name} is up, and only a silent one can be forgotten; {advice}")));
        }
        self.enter(name, "info", &Info { forgotten: true, ..Info::default() }).await?;
        self.post(name, &Letter::Refresh {}).await?;
        self.lose_tasks_on(name).await
    }
}

const PROGRAM: &str = env!("CARGO_PKG_VERSION");
