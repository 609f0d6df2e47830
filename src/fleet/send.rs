//! Sending messages to other nodes. JetStream keeps each until its node has handled it, even if that node is down.

use async_nats::jetstream::message::PublishMessage;
use taskward::{Result, Task};
use taskward_actors::pool::NodeReport;

use super::state::Fleet;
use super::wire::{self, NodeMessage, Origin};

impl Fleet {
    pub(super) async fn send(&self, to: &str, message: &NodeMessage) -> Result<()> {
        let message = PublishMessage::build().payload(wire::encode(message));
        self.nats.store(&wire::message_subject(to, &self.node), message).await.map(drop)
    }

    /// Tells a submitter the state of its task on `node`.
    pub(super) async fn send_report(&self, origin: &Origin, node: &str, report: NodeReport) -> Result<()> {
        let message = NodeMessage::Report { task: origin.task.clone(), node: node.into(), report };
        self.send(&origin.submitter, &message).await
    }

    /// Tells a worker to stop one of this submitter's tasks.
    pub(super) async fn send_stop(&self, node: &str, task: &Task) -> Result<()> {
        self.send(node, &NodeMessage::Stop { task: task.id.to_string() }).await
    }
}
