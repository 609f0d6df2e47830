//! The streams and buckets of a fleet.

use std::collections::BTreeMap;
use std::time::Duration;

use async_nats::HeaderMap;
use async_nats::jetstream::Message;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::{Config, DiscardPolicy, RetentionPolicy, State};
use futures_util::TryStreamExt;
use taskward::{Bytes, Result};
use taskward_actors::shared::text;

use super::connection::Connection;
use super::state::Fleet;
use super::wire;

pub const WORK: &str = "TASKWARD_WORK";
pub const MAIL: &str = "TASKWARD_MAIL";
const ASIDE: &str = "TASKWARD_ASIDE";
pub const CLAIMS: Bucket = Bucket("taskward_claims");
pub const DIRECTORY: Bucket = Bucket("taskward_nodes");

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// How long a request waits for a worker.
pub const REQUEST_LIFE: Duration = DAY.saturating_mul(7);
/// A claim must outlast every copy of its request. The last copy can be sent one [`REQUEST_LIFE`] after the first.
const CLAIM_LIFE: Duration = DAY.saturating_mul(15);
pub const MAIL_LIFE: Duration = DAY.saturating_mul(30);
const KEPT_ASIDE: i64 = 1000;
const KEPT_ASIDE_BYTES: usize = 16 * 1024;

/// A key-value bucket. It is used through its underlying stream, because the client's own `get` may read a stale replica.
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

    pub async fn put(&self, nats: &Connection, key: &str, value: Bytes) -> Result<()> {
        nats.store(&self.subject(key), PublishMessage::build().payload(value)).await.map(drop)
    }

    /// False if the key exists.
    pub async fn create(&self, nats: &Connection, key: &str, value: Bytes) -> Result<bool> {
        nats.store(&self.subject(key), PublishMessage::build().payload(value).expected_last_subject_sequence(0)).await
    }

    pub async fn get(&self, nats: &Connection, key: &str) -> Result<Option<Bytes>> {
        use async_nats::jetstream::stream::LastRawMessageErrorKind::NoMessageFound;
        let read = async {
            let stream = nats.jetstream().await.get_stream_no_info(self.stream()).await?;
            match stream.get_last_raw_message_by_subject(&self.subject(key)).await {
                Err(error) if error.kind() == NoMessageFound => Ok(None),
                found => Ok::<_, async_nats::Error>(Some(found?.payload)),
            }
        };
        nats.call_api("MSG.GET", &self.stream(), read).await
    }
}

/// What a stream holds on the subjects that match a filter.
pub struct Contents {
    /// The number of messages on each subject that has any.
    pub counts: BTreeMap<String, usize>,
    /// The sequence numbers of the oldest message in the stream and of the last that it stored, on any subject.
    pub first_sequence: u64,
    pub last_sequence: u64,
}

pub async fn contents(nats: &Connection, stream: &str, filter: &str) -> Result<Contents> {
    let list = async {
        let listing = nats.jetstream().await.get_stream_no_info(stream).await?.info_with_subjects(filter).await?;
        let State { first_sequence, last_sequence, .. } = listing.info.state;
        Ok::<_, async_nats::Error>(Contents { counts: listing.try_collect().await?, first_sequence, last_sequence })
    };
    nats.call_api("STREAM.INFO", stream, list).await
}

/// Creates a stream that is missing. One that exists keeps the settings that its operator has given it.
pub async fn ensure(nats: &Connection, config: Config, replicas: usize) -> Result<()> {
    let name = config.name.clone();
    let create =
        async { nats.jetstream().await.get_or_create_stream(Config { num_replicas: replicas, ..config }).await };
    nats.call_api("", &name, create).await.map(drop)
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
            DIRECTORY.config(Duration::ZERO),
            stream(WORK, wire::run_subject("*", "*"), RetentionPolicy::WorkQueue, REQUEST_LIFE),
            stream(MAIL, wire::message_subject("*", "*"), RetentionPolicy::WorkQueue, MAIL_LIFE),
            Config { max_messages: KEPT_ASIDE, ..aside },
        ];
        for config in all {
            ensure(&self.nats, config, self.settings.access.replicas).await?;
        }
        Ok(())
    }

    /// Copies the start of an unreadable message to a stream where an operator can inspect it.
    pub(super) async fn set_aside(&self, message: &Message, why: &str) {
        let why = text::abridged(why, 200);
        tracing::warn!("set aside a message to {}: {why}", message.subject);
        let mut headers = HeaderMap::new();
        headers.insert("Taskward-Subject", text::abridged(&message.subject, 200));
        headers.insert("Taskward-Reason", why);
        let kept = message.payload.len().min(KEPT_ASIDE_BYTES).min(self.nats.max_payload() / 2);
        let copy = PublishMessage::build().headers(headers).payload(message.payload.slice(..kept));
        if let Err(error) = self.nats.store(&wire::aside_subject(&self.node), copy).await {
            tracing::warn!("cannot keep a copy of it: {error}");
        }
        self.metrics.set_aside.increment(1);
    }
}
