//! The event as a message on an ntfy topic.

use anyhow::{Context, Result, ensure};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use serde_json::json;
use taskward::{Delivery, DeliveryError, Event, async_trait};

use super::endpoint::Endpoint;
use super::error::encoding_error;
use super::message::{Message, Severity};

/// The server takes a message of this size for an attachment, and refuses a request of that size.
const MESSAGE_BYTES: usize = 4096;
const REQUEST_BYTES: usize = 8192;

pub struct Ntfy {
    endpoint: Endpoint,
    topic: String,
    headers: HeaderMap,
}

impl Ntfy {
    pub fn new(mut endpoint: Endpoint, topic: Option<String>, token: Option<&str>) -> Result<Self> {
        let topic = topic.unwrap_or_else(|| take_last_segment(&mut endpoint.url));
        let is_plain = topic.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
        ensure!(
            is_plain && (1..=64).contains(&topic.len()),
            "topic: give 1 to 64 letters, digits, `-` or `_`, as `topic` or at the end of `url`"
        );
        let mut headers = HeaderMap::new();
        if let Some(token) = token {
            let mut bearer = HeaderValue::try_from(format!("Bearer {token}")).context("the token must be one line")?;
            bearer.set_sensitive(true);
            headers.insert(AUTHORIZATION, bearer);
        }
        Ok(Self { endpoint, topic, headers })
    }

    /// The request with the longest message that fits, given what escaping adds to it.
    fn encode(&self, message: &Message) -> Option<String> {
        let (priority, tag) = match message.severity {
            Severity::Bad => (4, "x"),
            Severity::Good => (3, "white_check_mark"),
            Severity::Quiet => (2, "information_source"),
        };
        // The server decodes RFC 2047 words in a title, so what would begin one is sent encoded itself.
        let title = message.title.replace("=?", "=?UTF-8?Q?=3D=3F?=");
        let request = |max_bytes| {
            let body = message.body(max_bytes);
            json!({"topic": self.topic, "title": title, "message": body, "priority": priority, "tags": [tag]})
                .to_string()
        };
        (0..MESSAGE_BYTES).rev().step_by(64).map(request).find(|request| request.len() < REQUEST_BYTES)
    }
}

/// JSON is posted to the server's root: at a topic's own address it would be shown as the message.
fn take_last_segment(url: &mut url::Url) -> String {
    let path = url.path().trim_end_matches('/').to_owned();
    let (root, last) = path.rsplit_once('/').unwrap_or_default();
    url.set_path(&format!("{root}/"));
    last.to_owned()
}

#[async_trait]
impl Delivery for Ntfy {
    async fn deliver(&self, event: &Event) -> Result<(), DeliveryError> {
        let request = self.encode(&Message::of(event)).ok_or_else(|| encoding_error("it is too large for ntfy"))?;
        self.endpoint.post(self.headers.clone(), request.into()).await
    }
}
