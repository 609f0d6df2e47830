//! Reading a request strictly: all of it is understood, or it is refused by name.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::http::HeaderMap;
use axum::http::header::EXPECT;
use futures_util::StreamExt;
use serde::de::{DeserializeOwned, IgnoredAny};
use taskward::{Error, ErrorCode, Result};
use taskward_actors::shared::text;

use super::App;
use super::server::SLOWEST_REQUEST;
use super::wire::Empty;
use crate::input_error::invalid_input;

const MAX_BODY_BYTES: usize = 1 << 20;
/// How long the rest of a refused body is read and dropped.
const LINGER: Duration = Duration::from_secs(5);

/// A handler's only argument: a request whose query is a `Q` and whose body is a `B`.
pub struct Call<Q = Empty, B = Empty> {
    pub app: App,
    /// The path's `{id}` or `{name}`, decoded. Empty if it has neither.
    pub subject: String,
    pub headers: HeaderMap,
    pub query: Q,
    pub body: B,
}

impl<Q: DeserializeOwned, B: DeserializeOwned> Call<Q, B> {
    pub async fn read(app: App, request: Request) -> Result<Self> {
        let (mut head, body) = request.into_parts();
        let late = |_| invalid(format!("the body took over {} to arrive", text::duration(SLOWEST_REQUEST)));
        let body = tokio::time::timeout(SLOWEST_REQUEST, read_body(body, &head.headers)).await.map_err(late)??;
        let path = RawPathParams::from_request_parts(&mut head, &()).await;
        let path = path.map_err(|_| invalid("the path is not percent-encoded UTF-8"))?;
        let subject = path.iter().map(|(_, value)| value).collect();
        let query = parse_query(head.uri.query().unwrap_or_default())?;
        Ok(Self { app, subject, headers: head.headers, query, body: parse_json(&body)? })
    }
}

pub fn invalid(message: impl Into<String>) -> Error {
    ErrorCode::InvalidRequest.with(message)
}

async fn read_body(body: Body, headers: &HeaderMap) -> Result<Vec<u8>> {
    let too_large = || ErrorCode::TooLarge.with("the body is past the limit of 1 MiB; pass large input in a file");
    let declared = body.size_hint().lower();
    let mut pieces = body.into_data_stream();
    if declared > MAX_BODY_BYTES as u64 {
        // A client that asks before it sends would take reading for a yes.
        if !headers.contains_key(EXPECT) {
            discard(pieces);
        }
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    while let Some(piece) = pieces.next().await {
        bytes.extend_from_slice(&piece.map_err(|error| invalid(format!("the body did not arrive whole: {error}")))?);
        if bytes.len() > MAX_BODY_BYTES {
            discard(pieces);
            return Err(too_large());
        }
    }
    Ok(bytes)
}

/// Many clients send everything before they read. Closing on them would show a broken pipe in place of the refusal.
fn discard(mut rest: BodyDataStream) {
    tokio::spawn(tokio::time::timeout(LINGER, async move { while let Some(Ok(_)) = rest.next().await {} }));
}

fn parse_query<Q: DeserializeOwned>(query: &str) -> Result<Q> {
    let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
    serde_path_to_error::deserialize(pairs).map_err(|error| invalid_input(format_args!("in the query, {error}")))
}

fn parse_json<B: DeserializeOwned>(body: &[u8]) -> Result<B> {
    let (json, _, malformed) = encoding_rs::UTF_8.decode(body);
    if malformed {
        return Err(invalid(r#"the body is not UTF-8; encode it so, and give other bytes as {"base64": "…"}"#));
    }
    let json = match json.trim_start_matches([' ', '\t', '\r', '\n']).chars().next() {
        None => "{}",
        Some('{') => &json,
        // serde would fill a struct from an array, field by field.
        Some(_) => return Err(invalid("the body must be a JSON object, in braces")),
    };
    // Keeping track of the path costs more than the parsing, so that is left to a second look at a bad body.
    if let Ok(parsed) = serde_json::from_str(json) {
        return Ok(parsed);
    }
    // The syntax first, as serde_json takes some values of the wrong type for bad syntax too.
    serde_json::from_str::<IgnoredAny>(json)
        .map_err(|error| invalid(format!("the body is not valid JSON: {error}")))?;
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(invalid_input)
}
