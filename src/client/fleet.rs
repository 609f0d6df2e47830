//! The calls about a fleet's nodes.

use super::{Call, Client, Result};
use crate::fleet::{Drain, Node, NodeList};
use crate::http::wire::Stopped;

impl Client {
    pub fn nodes(&self) -> Result<NodeList> {
        self.ask(&Call::new("GET", &["fleet", "nodes"]))
    }

    pub fn drain(&self, node: &str, drained: bool) -> Result<Node> {
        self.ask(&Call::new("PUT", &["fleet", "nodes", node]).body(&Drain { drained })?)
    }

    pub fn forget(&self, node: &str) -> Result<Stopped> {
        self.ask(&Call::new("DELETE", &["fleet", "nodes", node]))
    }
}
