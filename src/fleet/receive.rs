//! Handling the messages in this node's queue.

use std::convert::Infallible;
use std::time::Duration;

use async_nats::jetstream::{AckKind, Message};
use taskward::{ErrorCode, Result};
use taskward_actors::pool::{News, NodeReport, check_name, crash_point};

use super::queue::{Queue, Reader, acknowledge};
use super::state::Fleet;
use super::wire::{self, NodeMessage, Origin};

const MESSAGES_PER_PULL: usize = 64;
const RETRY_DELAY: Duration = Duration::from_secs(1);

impl Fleet {
    /// Handles the messages that are waiting now.
    pub(super) async fn receive_backlog<'a>(&self, queue: &'a Queue<'a>) -> Result<Reader<'a>> {
        queue.repair().await?;
        let reader = queue.open().await?;
        let mut left = reader.backlog() as usize;
        while left > 0 {
            match self.receive_batch(&reader, left.min(MESSAGES_PER_PULL)).await? {
                0 => break,
                read => left -= read,
            }
        }
        Ok(reader)
    }

    /// Handles messages as they arrive.
    pub(super) async fn keep_receiving<'a>(&self, queue: &'a Queue<'a>, mut reader: Reader<'a>) -> Result<Infallible> {
        loop {
            while self.receive_batch(&reader, MESSAGES_PER_PULL).await? > 0 {}
            // A consumer that is missing or skips messages looks the same as an empty queue.
            reader = self.receive_backlog(queue).await?;
        }
    }

    async fn receive_batch(&self, reader: &Reader<'_>, most: usize) -> Result<usize> {
        let (mut pull, mut read) = (reader.pull(most).await?, 0);
        while let Some(message) = pull.next().await? {
            match self.handle_message(&message).await {
                Ok(()) => {
                    crash_point("fleet-letter-read");
                    acknowledge(&message).await?;
                }
                // The disk is full, or the daemon is shutting down. NATS delivers the message again later.
                Err(error) if error.code != ErrorCode::Unreachable => {
                    let _ = message.ack_with(AckKind::Nak(Some(RETRY_DELAY))).await;
                }
                Err(error) => return Err(error),
            }
            read += 1;
        }
        Ok(read)
    }

    async fn handle_message(&self, message: &Message) -> Result<()> {
        let why = match wire::decode_bounded(&message.payload) {
            Ok(NodeMessage::Report { task, node, report }) => match check_name("node", &node) {
                Ok(()) => return self.handle_report(&task, node, report).await,
                Err(error) => error.message,
            },
            Ok(NodeMessage::Stop { task }) => match Origin::new(wire::sender(&message.subject), &task) {
                Ok(origin) => return self.stop_for_submitter(&origin).await,
                Err(error) => error.message,
            },
            Ok(NodeMessage::Refresh {}) => return self.register().await,
            Err(why) => why,
        };
        self.set_aside(message, &why).await;
        Ok(())
    }

    async fn handle_report(&self, id: &str, node: String, report: NodeReport) -> Result<()> {
        let is_unfinished = match &report {
            NodeReport::Taken {} => true,
            NodeReport::Event(event) => event.task.as_ref().is_some_and(|task| !task.status.is_final()),
            _ => false,
        };
        let supervisor = self.supervisor().await;
        supervisor.apply_news(id, News::From(node.clone(), report)).await?;
        // If NATS loses a claim, a worker can take a request that was withdrawn, or that another worker has taken.
        if is_unfinished
            && let Ok(task) = supervisor.task(id).await
            && task.node.as_ref().map_or(task.status.is_final(), |owner| *owner != node)
        {
            tracing::warn!("NATS has lost the claim on task {id}, and node {node} has taken it; stopping it there");
            self.send_stop(&node, &task).await?;
        }
        Ok(())
    }
}
