//! Reading a task's output, as a view or raw.

use std::ops::Range;

use axum::Json;
use axum::body::Body;
use axum::http::header::{ACCEPT_RANGES, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, RANGE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use http_range_header::{EndPosition, StartPosition, SyntacticallyCorrectRange, parse_range_header};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Value, json};
use taskward::{Error, Grep, LogReader, Output, Result, Stream, View};

use super::tasks::TaskQuery;
use crate::http::call::{Call, invalid};
use crate::http::reply::{Reply, error_response_with};
use crate::http::wire::OFFSET_HEADER;

const RAW_BYTES: &str = "application/octet-stream";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OutputQuery {
    /// Lets `id` be a task's name: the newest of that name in this session.
    session: Option<String>,
    /// Default: `tail`, unless `offset`, `from_line` or `pattern` is given.
    view: Option<ViewName>,
    /// Reads onward from this byte. Go on from the reply's `next_offset`.
    offset: Option<u64>,
    /// Reads or searches onward from this line, counted from 1. Go on from the reply's `next_line`.
    from_line: Option<u64>,
    /// How many lines to read from `from_line`, or else how many the tail has.
    lines: Option<u64>,
    /// The regular expression that `view=grep` searches each line for.
    pattern: Option<String>,
    /// How many lines to show before and after each match, up to 100.
    context: Option<u64>,
    /// Whether to mask secrets. `auto` does unless the configuration has `redact = false`. Default: `false`.
    redact: Option<Redact>,
    /// The view's size, up to 1 MiB.
    max_bytes: Option<u64>,
    /// Which log, of a task whose stderr is separate.
    #[serde(default)]
    stream: Stream,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ViewName {
    Tail,
    Ends,
    Errors,
    Grep,
    Screen,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Redact {
    True,
    False,
    Auto,
}

impl TaskQuery for OutputQuery {
    fn session(&self) -> Option<&str> {
        self.session.as_deref()
    }
}

impl OutputQuery {
    /// For a search, this is where it begins.
    fn view(&self) -> Result<View> {
        let name = self.view.or(self.pattern.as_ref().map(|_| ViewName::Grep));
        let is_grep = matches!(name, Some(ViewName::Grep));
        for (is_misplaced, why) in [
            (is_grep && self.pattern.is_none(), "pattern: is needed for `view=grep`"),
            (!is_grep && self.pattern.is_some(), "pattern: goes only with `view=grep`"),
            (!is_grep && self.context.is_some(), "context: goes only with `pattern`"),
        ] {
            if is_misplaced {
                return Err(invalid(why));
            }
        }
        let view = match (name, self.offset, self.from_line, self.lines) {
            (None | Some(ViewName::Tail), None, None, lines) => lines.map_or(View::tail(), View::last_lines),
            (None, None, Some(first), None) => View::from_line(first),
            (None, None, Some(first), Some(count)) => View::lines(first, count),
            (None, Some(offset), None, None) => View::offset(offset),
            (Some(ViewName::Grep), None, first, None) => View::from_line(first.unwrap_or(1)),
            (Some(ViewName::Ends), None, None, None) => View::ends(),
            (Some(ViewName::Errors), None, None, None) => View::errors(),
            (Some(ViewName::Screen), None, None, None) => View::screen(),
            (_, Some(_), ..) => {
                return Err(invalid(
                    "offset: is a view of its own; leave out `view`, `pattern`, `from_line` and `lines`",
                ));
            }
            (_, _, Some(_), _) if !is_grep => return Err(invalid("from_line: goes with no `view` but `grep`")),
            _ => return Err(invalid("lines: goes only with `view=tail`, or with `from_line` and no `pattern`")),
        };
        let view = self.max_bytes.map_or(view, |max_bytes| view.max_bytes(max_bytes)).stream(self.stream);
        Ok(match self.redact {
            Some(Redact::True) => view.redact(true),
            Some(Redact::Auto) => view.redact_as_configured(),
            Some(Redact::False) | None => view,
        })
    }
}

pub async fn output(call: Call<OutputQuery>) -> Result<Json<Output>> {
    let (view, supervisor) = (call.query.view()?, &call.app.supervisor);
    let id = call.task_id().await?;
    let output = match &call.query.pattern {
        Some(pattern) => {
            supervisor.grep(&id, Grep::new(pattern).context(call.query.context.unwrap_or(0)).within(view)).await
        }
        None => supervisor.output(&id, view).await,
    };
    output.map(Json)
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LogQuery {
    /// Lets `id` be a task's name: the newest of that name in this session.
    session: Option<String>,
    /// Goes on sending output as it is written, until the task ends.
    follow: bool,
    /// Begins at this byte, or at the first that has not been dropped. The `Taskward-Offset` header says which.
    offset: u64,
    /// Which log, of a task whose stderr is separate.
    stream: Stream,
    /// Ends a follow where output was dropped before it could be sent, in place of skipping ahead.
    contiguous: bool,
}

impl TaskQuery for LogQuery {
    fn session(&self) -> Option<&str> {
        self.session.as_deref()
    }
}

pub enum Log {
    Followed { reader: LogReader, contiguous: bool },
    Rest(LogReader),
    Part { reader: LogReader, end: u64, size: u64 },
    OutOfRange { size: u64 },
}

pub async fn raw(call: Call<LogQuery>) -> Result<Log> {
    let (supervisor, LogQuery { follow, offset, stream, contiguous, .. }) = (&call.app.supervisor, &call.query);
    match single_range(&call.headers) {
        Some(_) if *follow || *offset > 0 => Err(invalid("Range: does not go with `follow` or `offset`; use `offset`")),
        Some(range) => {
            let task = match call.task().await? {
                // Only its node knows how long its log is now.
                task if task.pool.is_some() => supervisor.read_stream(&task.id, *stream, 0).await?.task().clone(),
                task => task.seen_by(*stream)?,
            };
            let (Range { start, end }, size) = (bytes_within(range, task.bytes), task.bytes);
            if start >= end {
                return Ok(Log::OutOfRange { size });
            }
            let reader = supervisor.read_stream(&task.id, *stream, start).await?;
            Ok(if reader.offset() < end { Log::Part { reader, end, size } } else { Log::OutOfRange { size } })
        }
        None if *follow => {
            if let Err(no_room) = call.begin_waiting()
                && !call.task().await?.status.is_final()
            {
                return Err(no_room);
            }
            let reader = supervisor.follow_stream(&call.task_id().await?, *stream, *offset).await?;
            Ok(Log::Followed { reader, contiguous: *contiguous })
        }
        None => supervisor.read_stream(&call.task_id().await?, *stream, *offset).await.map(Log::Rest),
    }
}

/// HTTP lets a server ignore any other `Range`, and send everything.
fn single_range(headers: &HeaderMap) -> Option<SyntacticallyCorrectRange> {
    let parsed = parse_range_header(headers.get(RANGE)?.to_str().ok()?).ok()?;
    <[_; 1]>::try_from(parsed.ranges).ok().map(|[range]| range)
}

/// The parser's own check would refuse the last 100 bytes of a log of 50, which HTTP defines as all of it.
fn bytes_within(range: SyntacticallyCorrectRange, size: u64) -> Range<u64> {
    let start = match range.start {
        StartPosition::Index(first) => first,
        StartPosition::FromLast(count) => size.saturating_sub(count),
    };
    match range.end {
        EndPosition::Index(last) => start..last.saturating_add(1).min(size),
        EndPosition::LastByte => start..size,
    }
}

/// The log up to `end`. A failed read aborts the connection, so that a client cannot take a part for the whole.
///
/// A gap ends a `contiguous` body. If its length was declared, that aborts the connection too.
fn body(reader: LogReader, end: u64, contiguous: bool) -> impl IntoResponse {
    // A browser must never run what a task printed.
    let raw = [(CONTENT_TYPE, RAW_BYTES), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (ACCEPT_RANGES, "bytes")];
    let offset = [(OFFSET_HEADER, reader.offset())];
    let pieces = stream::try_unfold(reader, move |mut reader| async move {
        let start = reader.offset();
        let piece = if start < end { reader.next().await? } else { None };
        let piece = piece.filter(|piece| !contiguous || reader.offset() == start + piece.len() as u64);
        Ok::<_, Error>(piece.map(|piece| (piece.slice(..(end - start).min(piece.len() as u64) as usize), reader)))
    });
    (raw, offset, Body::from_stream(pieces))
}

impl IntoResponse for Log {
    fn into_response(self) -> Response {
        match self {
            Self::Followed { reader, contiguous } => body(reader, u64::MAX, contiguous).into_response(),
            Self::Rest(reader) => {
                let end = reader.task().bytes;
                ([(CONTENT_LENGTH, end - reader.offset())], body(reader, end, true)).into_response()
            }
            Self::Part { reader, end, size } => {
                let range = [(CONTENT_RANGE, format!("bytes {}-{}/{size}", reader.offset(), end - 1))];
                let length = [(CONTENT_LENGTH, end - reader.offset())];
                (StatusCode::PARTIAL_CONTENT, range, length, body(reader, end, true)).into_response()
            }
            Self::OutOfRange { size } => {
                let error = invalid(format!("Range: holds none of what is kept of the log, which has {size} bytes"));
                let range = [(CONTENT_RANGE, format!("bytes */{size}"))];
                (range, error_response_with(StatusCode::RANGE_NOT_SATISFIABLE, error)).into_response()
            }
        }
    }
}

impl Reply for Log {
    fn responses(_: &mut SchemaGenerator) -> Value {
        let content = json!({RAW_BYTES: {"schema": {"type": "string", "format": "binary"}}});
        json!({
            "200": {"description": "The log, byte for byte.", "content": content},
            "206": {"description": "The part that a Range header asked for.", "content": content},
        })
    }
}
