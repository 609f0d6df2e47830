//! Parsing a request strictly. An unknown field or parameter is an error that names it.

use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::http::header::USER_AGENT;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use serde::de::{DeserializeOwned, IgnoredAny};
use taskward::{Error, ErrorCode, Event, EventKind, Result};
use taskward_actors::os::process;
use taskward_actors::shared::is_task_id;

use super::app::App;
use super::reply::error_response;
use super::server::{CallerPid, Connection};
use super::wire::{Empty, PREFER_MINIMAL};
use crate::input_error::invalid_input;
use crate::whole_numbers::drop_zero_fractions;

/// A handler's only argument: a request whose query is a `Q` and whose body is a `B`.
pub struct Call<Q = Empty, B = Empty> {
    pub app: App,
    /// The path's `{id}` or `{name}`, decoded. Empty if it has neither.
    pub path_parameter: String,
    pub headers: HeaderMap,
    pub query: Q,
    pub body: B,
    connection: Connection,
    caller: Option<CallerPid>,
}

/// Parses the request, and runs `handler` on it.
pub async fn handle<Q, B, R, Answer>(app: App, request: Request, handler: impl FnOnce(Call<Q, B>) -> Answer) -> Response
where
    Q: DeserializeOwned,
    B: DeserializeOwned,
    R: IntoResponse,
    Answer: Future<Output = Result<R>>,
{
    let uri = request.uri().clone();
    async { handler(Call::read(app, request).await?).await }
        .await
        .map_or_else(|error| error_response(mention_session(error, &uri)), IntoResponse::into_response)
}

/// A task's name is looked up only in a session, which is easy to forget.
fn mention_session(error: Error, uri: &Uri) -> Error {
    let mut pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let may_be_name = uri.path().split('/').nth(3).is_some_and(|reference| !is_task_id(reference));
    if error.code == ErrorCode::UnknownTask && may_be_name && !pairs.any(|(key, _)| key == "session") {
        return error.code.with(format!("{error}. To find a task by its name, add ?session= and its session"));
    }
    error
}

impl<Q: DeserializeOwned, B: DeserializeOwned> Call<Q, B> {
    async fn read(app: App, request: Request) -> Result<Self> {
        let (mut head, body) = request.into_parts();
        let body = app.bodies.read(body, &head.headers).await?;
        let path = RawPathParams::from_request_parts(&mut head, &()).await;
        let path = path.map_err(|_| invalid("the path is not percent-encoded UTF-8"))?;
        let path_parameter = path.iter().map(|(_, value)| value).collect();
        let query = parse_query(head.uri.query().unwrap_or_default())?;
        let connection = head.extensions.remove().expect("the server adds the connection to each request");
        Ok(Self {
            app,
            path_parameter,
            headers: head.headers,
            query,
            body: parse_json(&body)?,
            connection,
            caller: head.extensions.remove(),
        })
    }
}

impl<Q, B> Call<Q, B> {
    /// A handler calls this before it waits or streams for as long as its caller likes.
    ///
    /// It fails if the daemon has room only for short calls. Otherwise the call is dropped when the caller hangs up.
    pub fn begin_waiting(&self) -> Result<()> {
        self.connection.begin_waiting()
    }

    /// Says which events the caller can parse. The first release's program fails on a kind that it does not know.
    pub fn readable_events(&self) -> impl Fn(&Event) -> bool + Copy + use<Q, B> {
        let is_our_program = |CallerPid(pid)| matches!(process::look_up(pid), Ok(Some(caller)) if caller.program.starts_with("taskward"));
        // Every later release names itself.
        let is_first_release = !self.headers.contains_key(USER_AGENT) && self.caller.is_some_and(is_our_program);
        let later_kinds = [EventKind::TaskNeedsInput, EventKind::TaskHeartbeat, EventKind::ReusedTaskFinished];
        move |event| !(is_first_release && later_kinds.contains(&event.kind))
    }

    /// Whether the caller has said that it can do without what takes time to find out.
    pub fn prefers_minimal(&self) -> bool {
        self.headers.get(PREFER_MINIMAL.0).is_some_and(|value| value == PREFER_MINIMAL.1)
    }

    /// `None` over TCP.
    pub fn caller_pid(&self) -> Option<i32> {
        self.caller.map(|CallerPid(pid)| pid)
    }
}

pub fn invalid(message: impl Into<String>) -> Error {
    ErrorCode::InvalidRequest.with(message)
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
    // Tracking the path to each field costs more than the parsing, so it is done only to explain an error.
    if let Ok(parsed) = serde_json::from_str(json) {
        return Ok(parsed);
    }
    // Check the syntax first, because serde_json reports some values of the wrong type as syntax errors.
    serde_json::from_str::<IgnoredAny>(json)
        .map_err(|error| invalid(format!("the body is not valid JSON: {error}")))?;
    if let Ok(mut value) = serde_json::from_str(json)
        && drop_zero_fractions(&mut value)
    {
        return serde_path_to_error::deserialize(value).map_err(invalid_input);
    }
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(invalid_input)
}
