//! The event as a message in a JetStream stream, which drops a repeat by the event's id.

use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::Context;
use async_nats::ConnectOptions;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::Config;
use taskward::{Delivery, DeliveryError, ErrorCode, Event, async_trait};

use super::error::encoding_error;
use crate::config::fleet::{Access, Settings, host_name};
use crate::fleet::connection::{self, Connection};
use crate::fleet::streams;

const DEFAULT_SUBJECT: &str = "taskward.events";
const DEFAULT_STREAM: &str = "TASKWARD_EVENTS";
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// As long as an event is tried by default, so that a retry after any outage is still known as a repeat.
const REPEATS_KNOWN_FOR: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Nats {
    access: Access,
    node: String,
    /// With a subject of the user's own, the stream is theirs to create too.
    subject: Option<String>,
    timeout: Duration,
    options: ConnectOptions,
    /// Opened for the first event.
    connection: OnceLock<Connection>,
}

impl Nats {
    pub fn new(
        own: Option<&Access>,
        fleet: Option<&Settings>,
        subject: Option<String>,
        timeout: Duration,
        folder: &Path,
    ) -> anyhow::Result<Self> {
        let access = own.or(fleet.map(|fleet| &fleet.access)).context("it needs a `url`, or a [fleet]")?.clone();
        let (node, options) = (fleet.map_or_else(host_name, Settings::node)?, connection::options(&access, folder)?);
        Ok(Self { access, node, subject, timeout, options, connection: OnceLock::new() })
    }

    async fn publish(&self, connection: &Connection, event: &Event, body: Vec<u8>) -> taskward::Result<bool> {
        let subject = format!("{}.{}.{}", self.subject.as_deref().unwrap_or(DEFAULT_SUBJECT), self.node, event.kind);
        let message = PublishMessage::build().payload(body.into()).message_id(&event.id);
        match connection.store(&subject, message.clone()).await {
            Err(error) if error.code == ErrorCode::Unreachable && self.subject.is_none() => {
                let stream = Config {
                    name: DEFAULT_STREAM.into(),
                    subjects: vec![format!("{DEFAULT_SUBJECT}.>")],
                    max_age: KEPT_FOR,
                    duplicate_window: REPEATS_KNOWN_FOR,
                    ..Config::default()
                };
                streams::ensure(connection, stream, self.access.replicas).await?;
                connection.store(&subject, message).await
            }
            stored => stored,
        }
    }
}

#[async_trait]
impl Delivery for Nats {
    async fn deliver(&self, event: &Event) -> Result<(), DeliveryError> {
        let body = serde_json::to_vec(event).map_err(encoding_error)?;
        let connection =
            self.connection.get_or_init(|| Connection::open(self.options.clone(), &self.access.servers, &self.node));
        match tokio::time::timeout(self.timeout, self.publish(connection, event, body)).await {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(error)) if error.code == ErrorCode::TooLarge => Err(DeliveryError::Rejected(error.message)),
            Ok(Err(error)) => Err(DeliveryError::Retry(error.message)),
            Err(_) => Err(DeliveryError::Retry("NATS did not confirm it in time".into())),
        }
    }
}
