//! A node as callers and other nodes see it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A daemon of the fleet.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    /// Its name.
    pub name: String,
    /// Whether it answered just now.
    pub reachable: bool,
    /// Whether it has been told to take no more requests.
    pub drained: bool,
    /// The pools that it works for.
    pub pools: Vec<String>,
    /// How many unfinished tasks it has from them, if it is reachable.
    pub running: Option<u32>,
    /// How many it may run at once, if it is reachable.
    pub slots: Option<u32>,
    /// The version of its program.
    pub version: String,
}

/// The nodes of the fleet.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct NodeList {
    /// All that have not been forgotten, by name.
    pub nodes: Vec<Node>,
    /// The name of the node that was asked.
    pub own: String,
}

/// What an operator wants of a node.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Drain {
    /// True: it finishes its tasks, and takes no more. False: it takes requests again.
    pub drained: bool,
}
