//! Reading a work-queue stream through a durable consumer, and replacing a consumer that skips messages.
//!
//! NATS stores a stream and its consumer separately. After a crash the stream can be older than the consumer, and then
//! it uses sequence numbers again that the consumer has passed. The messages that get them are never delivered.

use std::time::Duration;

use async_nats::jetstream::Message;
use async_nats::jetstream::consumer::{Info, PullConsumer, pull};
use async_nats::jetstream::context::ConsumerInfoErrorKind;
use futures_util::StreamExt;
use taskward::{ErrorCode, Result};
use tokio::sync::Mutex;

use super::connection::{Connection, unreachable};
use super::streams::{self, Contents, MAIL, MAIL_LIFE, WORK};
use super::wire;

/// A message that is not acknowledged in this time is delivered again.
const ACK_WAIT: Duration = Duration::from_secs(10);
/// A pull expires after this long, so one that a failing server has dropped is renewed.
const PULL_LIFE: Duration = Duration::from_secs(10);
/// Each idle worker has one pull waiting, and NATS allows only 512 by default.
const MAX_WORKERS_IN_POOL: i64 = 10_000;
/// Long enough for an acknowledgement to reach the stream from the consumer.
const SETTLE_TIME: Duration = Duration::from_secs(1);

pub struct Queue<'a> {
    nats: &'a Connection,
    stream: &'static str,
    name: String,
    config: pull::Config,
    /// The last fault for which this node tried to replace the consumer.
    last_fault: Mutex<Option<Fault>>,
}

/// A queue whose consumer existed when it was opened.
pub struct Reader<'a> {
    queue: &'a Queue<'a>,
    consumer: PullConsumer,
}

/// The messages of one pull, as they arrive.
pub struct Pull<'a> {
    queue: &'a Queue<'a>,
    batch: pull::Batch,
}

/// A stream's contents, and its consumer's state just afterwards.
struct Snapshot {
    contents: Contents,
    consumer: Info,
}

/// Describes what a consumer skips, well enough to recognise the same fault again.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    /// It is past the stream's end, so it will skip the next messages.
    Ahead { position: u64 },
    /// It has passed this many messages that are still in the stream.
    Skipped { count: u64, first_in_stream: u64 },
}

impl Snapshot {
    /// A delivery or an acknowledgement between the two readings can look like a fault too.
    fn apparent_fault(&self) -> Option<Fault> {
        let (position, stored) =
            (self.consumer.delivered.stream_sequence, self.contents.counts.values().sum::<usize>());
        let count = (stored as u64).saturating_sub(self.consumer.num_pending + self.consumer.num_ack_pending as u64);
        if position > self.contents.last_sequence {
            return Some(Fault::Ahead { position });
        }
        (count > 0).then_some(Fault::Skipped { count, first_in_stream: self.contents.first_sequence })
    }

    /// The sequence number up to which the consumer will deliver nothing more.
    fn passed_sequence(&self) -> u64 {
        let Info { delivered, ack_floor, num_ack_pending, .. } = &self.consumer;
        if *num_ack_pending == 0 { delivered.stream_sequence } else { ack_floor.stream_sequence }
    }

    /// Changes with each delivery and each acknowledgement.
    fn activity(&self) -> (u64, usize) {
        (self.consumer.delivered.consumer_sequence, self.consumer.num_ack_pending)
    }
}

impl<'a> Queue<'a> {
    /// The requests of a pool. Its workers share one consumer.
    pub fn of_pool(nats: &'a Connection, pool: &str) -> Self {
        let config = pull::Config { max_waiting: MAX_WORKERS_IN_POOL, ..pull::Config::default() };
        Self::new(nats, WORK, pool, wire::run_subject(pool, "*"), config)
    }

    /// The messages to a node.
    pub fn of_node(nats: &'a Connection, node: &str) -> Self {
        // NATS removes the consumer of a node that stays away. The node makes a new one if it returns.
        let config = pull::Config { inactive_threshold: MAIL_LIFE, ..pull::Config::default() };
        Self::new(nats, MAIL, node, wire::message_subject(node, "*"), config)
    }

    fn new(nats: &'a Connection, stream: &'static str, name: &str, filter: String, rest: pull::Config) -> Self {
        let config = pull::Config {
            durable_name: Some(name.into()),
            filter_subject: filter,
            ack_wait: ACK_WAIT,
            max_ack_pending: -1,
            ..rest
        };
        Self { nats, stream, name: name.into(), config, last_fault: Mutex::new(None) }
    }

    /// Creates the consumer if it is missing.
    pub async fn open(&self) -> Result<Reader<'_>> {
        let open = async {
            let stream = self.nats.jetstream().await.get_stream_no_info(self.stream).await?;
            Ok::<_, async_nats::Error>(stream.get_or_create_consumer(&self.name, self.config.clone()).await?)
        };
        Ok(Reader { queue: self, consumer: self.nats.call_api("", self.stream, open).await? })
    }

    /// Replaces the consumer if it skips messages. The new one delivers all that the stream holds. That is safe, as a
    /// request runs only with its claim, and any other message may be handled twice.
    ///
    /// Returns the sequence number up to which the consumer, as it was found, would deliver nothing more.
    pub async fn repair(&self) -> Result<u64> {
        let mut last_fault = self.last_fault.lock().await;
        let Some(first) = self.snapshot().await? else { return Ok(0) };
        // Trying once is enough: the node may lack the permission, and NATS 2.9 can fail to deliver the last of some
        // skipped messages even to a new consumer.
        let Some(fault) = first.apparent_fault().filter(|fault| Some(*fault) != *last_fault) else {
            return Ok(first.passed_sequence());
        };
        if self.is_real(fault, &first).await? {
            let is_replaced = self.replace_consumer().await?;
            // A new consumer is never ahead, so that fault can come back only with another crash.
            *last_fault = Some(fault).filter(|fault| !is_replaced || matches!(fault, Fault::Skipped { .. }));
        }
        Ok(first.passed_sequence())
    }

    /// Reads the state again, to tell a fault from activity between the two readings of `first`.
    async fn is_real(&self, fault: Fault, first: &Snapshot) -> Result<bool> {
        if let Fault::Ahead { position } = fault
            && position > self.contents().await?.last_sequence
        {
            return Ok(true);
        }
        tokio::time::sleep(SETTLE_TIME).await;
        let second = self.snapshot().await?;
        Ok(second.is_some_and(|second| second.apparent_fault().is_some() && second.activity() == first.activity()))
    }

    async fn contents(&self) -> Result<Contents> {
        streams::contents(self.nats, self.stream, &self.config.filter_subject).await
    }

    /// `None` if there is no consumer.
    async fn snapshot(&self) -> Result<Option<Snapshot>> {
        let contents = self.contents().await?;
        let read = async {
            match self.nats.jetstream().await.get_stream_no_info(self.stream).await?.consumer_info(&self.name).await {
                Err(error) if error.kind() == ConsumerInfoErrorKind::NotFound => Ok(None),
                found => Ok::<_, async_nats::Error>(Some(found?)),
            }
        };
        let consumer = self.nats.call_api("CONSUMER.INFO", self.stream, read).await?;
        Ok(consumer.map(|consumer| Snapshot { contents, consumer }))
    }

    /// Logs the fault and returns false if this node's permissions do not allow that.
    async fn replace_consumer(&self) -> Result<bool> {
        let Self { nats, stream, name, .. } = self;
        let delete = async { nats.jetstream().await.delete_consumer_from_stream(name, stream).await };
        match nats.call_api("CONSUMER.DELETE", stream, delete).await {
            Ok(_) => {
                tracing::warn!("NATS has lost part of {stream}, and its consumer {name} skips messages; replacing it");
                self.open().await.map(|_| true)
            }
            Err(error) if error.code == ErrorCode::InvalidRequest => {
                tracing::warn!("the consumer {name} of {stream} skips messages, and must be deleted: {error}");
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }
}

impl Reader<'_> {
    /// How many messages were waiting when it was opened.
    pub fn backlog(&self) -> u64 {
        self.consumer.cached_info().num_pending
    }

    /// Asks for up to `most` messages. Dropping the pull cancels it.
    pub async fn pull(&self, most: usize) -> Result<Pull<'_>> {
        let (queue, request) = (self.queue, self.consumer.batch().max_messages(most).expires(PULL_LIFE).messages());
        Ok(Pull { queue, batch: queue.nats.call_api("MSG.NEXT", queue.stream, request).await? })
    }
}

impl Pull<'_> {
    /// `None` once all its messages have arrived, or it has expired.
    pub async fn next(&mut self) -> Result<Option<Message>> {
        let Queue { nats, stream, .. } = self.queue;
        nats.call_api("MSG.NEXT", stream, async { self.batch.next().await.transpose() }).await
    }
}

/// If the acknowledgement is lost, the message is delivered again, which does no harm.
pub async fn acknowledge(message: &Message) -> Result<()> {
    message.ack().await.map_err(|error| unreachable(format!("cannot acknowledge a message: {error}")))
}
