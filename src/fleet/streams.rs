//! The streams and buckets of a fleet, and reading from its two queues.

use std::time::Duration;

use async_nats::HeaderMap;
use async_nats::jetstream::Message;
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::{Config, DiscardPolicy, RetentionPolicy};
use futures_util::{StreamExt, TryStreamExt};
use taskward::{Bytes, Result};
use taskward_actors::shared::text;

use super::link::{Link, unreachable};
use super::{Fleet, wire};

pub const WORK: &str = "TASKWARD_WORK";
pub const MAIL: &str = "TASKWARD_MAIL";
const ASIDE: &str = "TASKWARD_ASIDE";
pub const CLAIMS: Bucket = Bucket("taskward_claims");
pub const ROSTER: Bucket = Bucket("taskward_nodes");

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// How long a request waits for a worker.
pub const REQUEST_LIFE: Duration = DAY.saturating_mul(7);
/// A request is sent only within its own life, so no copy of it outlasts two of those. Its claim must.
const CLAIM_LIFE: Duration = DAY.saturating_mul(15);
const MAIL_LIFE: Duration = DAY.saturating_mul(30);
/// A message that is not acknowledged in this time is given out again.
const ACK_WAIT: Duration = Duration::from_secs(10);
/// A pull that a failing server has dropped is renewed after this long.
const PULL_LIFE: Duration = Duration::from_secs(10);
/// Each idle worker has one pull waiting, and NATS allows 512 unless told otherwise.
const MOST_WORKERS_IN_POOL: i64 = 10_000;
const KEPT_ASIDE: i64 = 1000;
const KEPT_ASIDE_BYTES: usize = 16 * 1024;

/// A key-value bucket. It is used as the stream that it is, since the client's own `get` may read a stale replica.
pub struct Bucket(&'static str);

impl Bucket {
    pub fn stream(&self) -> String {
        format!("KV_{}", self.0)
    }

    pub fn subject(&self, key: &str) -> String {
        format!("$KV.{}.{key}", self.0)
    }

    fn config(&self, max_age: Duration) -> Config {
        Config {
            name: self.stream(),
            subjects: vec![self.subject(">")],
            max_messages_per_subject: 1,
            discard: DiscardPolicy::New,
            allow_rollup: true,
            deny_delete: true,
            max_age,
            ..Config::default()
        }
    }

    pub async fn put(&self, link: &Link, key: &str, value: Bytes) -> Result<()> {
        link.store(&self.subject(key), PublishMessage::build().payload(value)).await.map(drop)
    }

    /// False if the key exists.
    pub async fn create(&self, link: &Link, key: &str, value: Bytes) -> Result<bool> {
        link.store(&self.subject(key), PublishMessage::build().payload(value).expected_last_subject_sequence(0)).await
    }

    pub async fn get(&self, link: &Link, key: &str) -> Result<Option<Bytes>> {
        use async_nats::jetstream::stream::LastRawMessageErrorKind::NoMessageFound;
        let read = async {
            let stream = link.jetstream().await.get_stream_no_info(self.stream()).await?;
            match stream.get_last_raw_message_by_subject(&self.subject(key)).await {
                Err(error) if error.kind() == NoMessageFound => Ok(None),
                found => Ok::<_, async_nats::Error>(Some(found?.payload)),
            }
        };
        link.manage(&self.stream(), read).await
    }
}

/// The subjects that match `filter`, of those on which `stream` has messages.
pub async fn subjects(link: &Link, stream: &str, filter: &str) -> Result<Vec<String>> {
    let list = async {
        let counts = link.jetstream().await.get_stream_no_info(stream).await?.info_with_subjects(filter).await?;
        Ok::<_, async_nats::Error>(counts.map_ok(|(subject, _)| subject).try_collect().await?)
    };
    link.manage(stream, list).await
}

/// Creates a stream that is missing. One that exists keeps the settings that its operator has given it.
pub async fn ensure(link: &Link, config: Config, replicas: usize) -> Result<()> {
    let name = config.name.clone();
    let create =
        async { link.jetstream().await.get_or_create_stream(Config { num_replicas: replicas, ..config }).await };
    link.manage(&name, create).await.map(drop)
}

impl Fleet {
    pub(super) async fn ensure_streams(&self) -> Result<()> {
        let stream = |name: &str, subject, retention, max_age| Config {
            name: name.into(),
            subjects: vec![subject],
            retention,
            max_age,
            ..Config::default()
        };
        let aside = stream(ASIDE, wire::aside_subject("*"), RetentionPolicy::Limits, MAIL_LIFE);
        let all = [
            CLAIMS.config(CLAIM_LIFE),
            ROSTER.config(Duration::ZERO),
            stream(WORK, wire::run_subject("*", "*"), RetentionPolicy::WorkQueue, REQUEST_LIFE),
            stream(MAIL, wire::mail_subject("*", "*"), RetentionPolicy::WorkQueue, MAIL_LIFE),
            Config { max_messages: KEPT_ASIDE, ..aside },
        ];
        for config in all {
            ensure(&self.link, config, self.settings.access.replicas).await?;
        }
        Ok(())
    }

    /// The consumer that a pool's workers share.
    pub(super) async fn pool_queue(&self, pool: &str) -> Result<Queue<'_>> {
        let config = pull::Config { max_waiting: MOST_WORKERS_IN_POOL, ..pull::Config::default() };
        Queue::open(&self.link, WORK, pool, wire::run_subject(pool, "*"), config).await
    }

    pub(super) async fn mailbox(&self) -> Result<Queue<'_>> {
        // The consumer of a node that is gone goes too. Its mail stays, for the one that it makes if it returns.
        let config = pull::Config { inactive_threshold: MAIL_LIFE, ..pull::Config::default() };
        Queue::open(&self.link, MAIL, &self.node, wire::mail_subject(&self.node, "*"), config).await
    }

    /// Keeps the start of a message that cannot be read where an operator can look at it.
    pub(super) async fn set_aside(&self, message: &Message, why: &str) {
        let why = text::abridged(why, 200);
        tracing::warn!("set aside a message to {}: {why}", message.subject);
        let mut headers = HeaderMap::new();
        headers.insert("Taskward-Subject", text::abridged(&message.subject, 200));
        headers.insert("Taskward-Reason", why);
        let kept = message.payload.len().min(KEPT_ASIDE_BYTES).min(self.link.max_payload() / 2);
        let copy = PublishMessage::build().headers(headers).payload(message.payload.slice(..kept));
        if let Err(error) = self.link.store(&wire::aside_subject(&self.node), copy).await {
            tracing::warn!("cannot keep a copy of it: {error}");
        }
        self.metrics.set_aside.increment(1);
    }
}

pub struct Queue<'a> {
    link: &'a Link,
    stream: &'static str,
    consumer: PullConsumer,
}

/// The messages of one pull, as they come.
pub struct Pull<'a> {
    queue: &'a Queue<'a>,
    batch: pull::Batch,
}

impl<'a> Queue<'a> {
    async fn open(
        link: &'a Link,
        stream: &'static str,
        name: &str,
        filter: String,
        rest: pull::Config,
    ) -> Result<Self> {
        let config = pull::Config {
            durable_name: Some(name.into()),
            filter_subject: filter,
            ack_wait: ACK_WAIT,
            max_ack_pending: -1,
            ..rest
        };
        let open = async {
            let stream = link.jetstream().await.get_stream_no_info(stream).await?;
            Ok::<_, async_nats::Error>(stream.get_or_create_consumer(name, config).await?)
        };
        Ok(Self { link, stream, consumer: link.manage(stream, open).await? })
    }

    /// How many messages were waiting when it was opened.
    pub fn backlog(&self) -> u64 {
        self.consumer.cached_info().num_pending
    }

    /// Asks for up to `most` messages. Dropping the pull takes that back.
    pub async fn pull(&self, most: usize) -> Result<Pull<'_>> {
        let asked = self.consumer.batch().max_messages(most).expires(PULL_LIFE).messages();
        Ok(Pull { queue: self, batch: self.link.manage(self.stream, asked).await? })
    }
}

impl Pull<'_> {
    /// `None` once it has had its fill, or its time.
    pub async fn next(&mut self) -> Result<Option<Message>> {
        let Queue { link, stream, .. } = self.queue;
        link.manage(stream, async { self.batch.next().await.transpose() }).await
    }
}

/// A lost acknowledgement only brings the message again, which does no harm.
pub async fn acknowledge(message: &Message) -> Result<()> {
    message.ack().await.map_err(|error| unreachable(format!("cannot acknowledge a message: {error}")))
}
