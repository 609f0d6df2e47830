//! What the runtime needs of a fleet, and tells it. The transport is the program's.
//!
//! A task with a `pool` has a record here and runs on another node. It has no slot and no log of its own.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use crate::crash::point as crash_point;
use crate::log::{Grep, Output, View};
pub use crate::model::check_name;
use crate::model::{Error, Event, OsText, Outcome, Pty, Request, Result, Signal, Status, Stream, Task};

/// The way to other nodes. `submit` and `stop` go on until they have worked, may be dropped, and may be repeated.
#[async_trait]
pub trait Pools: Send + Sync + 'static {
    /// Refuses a request that cannot be submitted now, before it is recorded. Otherwise returns hints about it.
    async fn admit(&self, pool: &str, request: &Request) -> Result<Vec<String>>;

    /// Puts the request in its pool's queue.
    async fn submit(&self, pool: &str, task: &Task, request: Request) -> News;

    /// Takes the request back, so that the task ends so, or else has its node told to stop it.
    async fn stop(&self, task: &Task, status: Status, reason: &str) -> News;

    /// Has the task's node [answer](crate::api::Supervisor::answer) a call.
    async fn call(&self, node: &str, task: &Task, call: Call) -> Result<(Answer, Bytes)>;
}

/// The refusal of a supervisor that has no fleet.
pub fn no_fleet() -> Error {
    Error::invalid("this daemon is in no fleet; add [fleet] to its configuration, and restart it")
}

/// Something that a submitter has learned of a pooled task. It may come twice, or late.
#[derive(Debug)]
pub enum News {
    /// Its request is in the queue.
    Sent,
    /// This node has it.
    From(String, NodeReport),
    /// It ends so, with no result from any node.
    Over(Status, String),
    /// Whether nothing can be heard of it.
    Silent(bool),
}

/// How a task stands on the node that claimed it. Part of the fleet's protocol.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeReport {
    /// No more is known.
    Taken {},
    /// The node's own task, as it is now.
    Seen(Box<Task>),
    /// An event of the node's own task.
    Event(Box<Event>),
    /// The result of the node's own task.
    Ended(Box<Outcome>),
    /// The node has no task for it, and never will.
    Dropped {
        /// How it ends.
        status: Status,
        /// Why.
        reason: String,
    },
}

/// A call that only a task's node can answer. Part of the fleet's protocol.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the fields are those of the supervisor's own calls")]
pub enum Call {
    /// The task, with the end of its output.
    Look,
    Ready {
        timeout: Duration,
        pattern: Option<String>,
        offset: u64,
        stderr_offset: u64,
        port: Option<u16>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        any_port: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        http: Option<String>,
    },
    Output(View),
    Grep(Grep),
    /// One piece of the raw log. With `follow`, the node waits a while for one.
    Read {
        stream: Stream,
        offset: u64,
        follow: bool,
    },
    Extend(u64),
    Signal(Signal),
    Input {
        text: OsText,
        close: bool,
    },
    Resize(Pty),
}

/// A node's answer to a [`Call`]. Part of the fleet's protocol.
#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {
    /// The node's own task. Only a look and a wait fill in the rest.
    pub outcome: Outcome,
    /// The view that was asked for.
    pub view: Option<Output>,
    /// The offset at which the piece that was read ends.
    pub next_offset: u64,
}
