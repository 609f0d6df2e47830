//! The calls about a fleet's nodes.

use super::{Client, HttpRequest, Result};
use crate::fleet::{Drain, Node, NodeList};
use crate::http::wire::Stopped;

impl Client {
    pub fn nodes(&self) -> Result<NodeList> {
        self.call(&HttpRequest::new("GET", &["fleet", "nodes"]))
    }

    pub fn drain(&self, node: &str, drained: bool) -> Result<Node> {
        self.call(&HttpRequest::new("PUT", &["fleet", "nodes", node]).body(&Drain { drained })?)
    }

    pub fn forget(&self, node: &str) -> Result<Stopped> {
        self.call(&HttpRequest::new("DELETE", &["fleet", "nodes", node]))
    }
}
