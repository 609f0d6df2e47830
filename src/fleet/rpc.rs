//! Request and reply between two nodes. A reply is a line of JSON and then raw bytes, sent in pieces of limited size.

use std::time::Duration;

use async_nats::{HeaderMap, StatusCode, Subject};
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use taskward::{Bytes, Error, ErrorCode, Result};

use super::connection::unreachable;
use super::state::Fleet;
use super::wire::{self, Query};

const PIECE_BYTES: usize = 128 * 1024;
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(1);
/// Room for the largest view, if every byte of it has to be escaped.
const MAX_REPLY_BYTES: usize = 8 << 20;
/// On each piece: how many bytes of the reply are still to come, counting its own.
const LEFT_HEADER: &str = "Taskward-Left";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Head<T> {
    Answer(T),
    Error(Error),
}

impl Fleet {
    /// The node's answer, with the bytes that follow it. Fails if nothing arrives for `timeout`.
    pub(super) async fn query<T: DeserializeOwned>(
        &self,
        node: &str,
        query: &Query,
        timeout: Duration,
    ) -> Result<(T, Bytes)> {
        let (subject, query) = (wire::query_subject(node, &self.node), wire::encode(query));
        if query.len() > self.nats.max_payload() {
            return Err(self.nats.too_large());
        }
        let silent = || unreachable(format!("node {node} does not answer; try again when it is back"));
        let exchange = async { self.exchange(&subject, query, timeout).await.ok_or_else(silent) };
        let mut reply = self.nats.attempt(&subject, exchange).await?;
        let head = reply.split_to(reply.iter().position(|&byte| byte == b'\n').map_or(0, |at| at + 1));
        match wire::decode(&head) {
            Ok(Head::Answer(answer)) => Ok((answer, reply)),
            Ok(Head::Error(error)) if error.code == ErrorCode::Closed => Err(silent()),
            Ok(Head::Error(error)) => Err(error.code.with(format!("on node {node}: {error}"))),
            Err(why) => Err(ErrorCode::Conflict.with(format!("the reply of node {node} cannot be read: {why}"))),
        }
    }

    /// `None` if nobody listens, or a piece is missing.
    async fn exchange(&self, subject: &str, query: Bytes, timeout: Duration) -> Option<Bytes> {
        let client = self.nats.client().await;
        let inbox = client.new_inbox();
        let mut pieces = client.subscribe(inbox.clone()).await.ok()?;
        client.publish_with_reply(subject.to_owned(), inbox, query).await.ok()?;
        let (mut reply, mut length) = (Vec::new(), None);
        while length != Some(reply.len()) {
            let piece = tokio::time::timeout(timeout, pieces.next()).await.ok()??;
            if piece.payload.is_empty() && piece.status != Some(StatusCode::NO_RESPONDERS) {
                continue;
            }
            let left: usize = piece.headers?.get(LEFT_HEADER)?.as_str().parse().ok()?;
            let is_next = left <= MAX_REPLY_BYTES && *length.get_or_insert(left) == reply.len() + left;
            (is_next && piece.payload.len() <= left).then(|| reply.extend_from_slice(&piece.payload))?;
        }
        Some(reply.into())
    }

    /// Replies with the result of `work`. Until then, an empty message each second shows that this node is up.
    pub(super) async fn reply<T: Serialize>(&self, to: Subject, work: impl Future<Output = Result<(T, Bytes)>>) {
        let (client, mut work) = (self.nats.client().await, std::pin::pin!(work));
        let reply = loop {
            match tokio::time::timeout(KEEPALIVE_INTERVAL, &mut work).await {
                Ok(reply) => break reply,
                Err(_) => drop(client.publish(to.clone(), Bytes::new()).await),
            }
        };
        let (head, bytes) = match reply {
            Ok((answer, bytes)) => (Head::Answer(answer), bytes),
            Err(error) => (Head::Error(error), Bytes::new()),
        };
        let mut rest = Bytes::from([&wire::encode(&head)[..], b"\n", &bytes].concat());
        while !rest.is_empty() {
            let mut headers = HeaderMap::new();
            headers.insert(LEFT_HEADER, rest.len().to_string());
            let piece = rest.split_to(rest.len().min(PIECE_BYTES).min(self.nats.max_payload()));
            if client.publish_with_headers(to.clone(), headers, piece).await.is_err() {
                return;
            }
        }
    }
}
