//! The two streams that feed the page, as lines of JSON. Both are silent while nothing happens.

use std::time::Duration;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt, future, stream};
use serde::{Deserialize, Serialize};
use taskward::{Error, LogReader, Result, Stream, Supervisor};
use taskward_actors::shared::blocking;
use tokio::time::{Instant, sleep_until};

use super::ansi::{AnsiParser, Line};
use crate::http::call::Call;

const OVERVIEW_PAUSE: Duration = Duration::from_millis(250);
const LOG_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A reader begins this far from the log's end, and goes there again when it is twice as far behind.
const WINDOW_BYTES: u64 = 256 * 1024;
/// A page that reconnects has this much parsed again, for the open line and the colours in force.
const REPARSED_BYTES: u64 = 16 * 1024;
/// The rest of a line that was cut is dropped only if it is shorter than this.
const DROPPED_LINE_BYTES: usize = 1024;

/// Changes that come in a pause make one frame. Pauses grow with the work, so that a page cannot keep the daemon busy.
fn next_frame_at(began: Instant, shortest: Duration) -> Instant {
    Instant::now() + (began.elapsed() * 9).clamp(shortest, LONGEST_PAUSE)
}

/// An error aborts the connection, and the page opens another.
fn json_lines<T: Serialize + Send + 'static>(
    frames: impl futures_util::Stream<Item = Result<T>> + Send + 'static,
) -> Response {
    let line = |frame: T| blocking(move || anyhow::Ok(serde_json::to_string(&frame)? + "\n"));
    ([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(frames.err_into().and_then(line))).into_response()
}

pub async fn overview(call: Call) -> Result<Response> {
    call.begin_waiting()?;
    let start = (call.app.supervisor.watch_overview(), Instant::now());
    let updates = stream::try_unfold(start, |(mut watch, next_frame)| async move {
        watch.changed().await;
        sleep_until(next_frame).await;
        let began = Instant::now();
        let update = watch.look().await?;
        Ok(Some((update, (watch, next_frame_at(began, OVERVIEW_PAUSE)))))
    });
    // A shutdown lets go of the tasks that outlive the daemon, and a look would report them as removed.
    let shutdown = call.app.shutdown;
    Ok(json_lines(updates.take_while(move |_| future::ready(!shutdown.is_requested()))))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogQuery {
    stream: Stream,
    /// The `end` of the last frame that the page got, or 0.
    after: u64,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum LogFrame {
    Lines {
        /// Whether output before these lines is left out.
        gap: bool,
        lines: Vec<Line>,
        /// The line that has no end yet. The next frame replaces it.
        open: Line,
        /// The offset after them.
        end: u64,
    },
    End,
}

struct Tail {
    supervisor: Supervisor,
    stream: Stream,
    reader: LogReader,
    /// The offset after the last piece.
    parsed_to: u64,
    /// The page has the output before this offset from an earlier connection.
    known_to: u64,
    parser: Option<AnsiParser>,
    next_frame: Instant,
}

impl Tail {
    async fn open(supervisor: &Supervisor, id: &str, stream: Stream, known_to: u64) -> Result<LogReader> {
        let bytes = supervisor.task(id).await?.seen_by(stream)?.bytes;
        let resumed = known_to.min(bytes).saturating_sub(REPARSED_BYTES);
        supervisor.follow_stream(id, stream, bytes.saturating_sub(WINDOW_BYTES).max(resumed)).await
    }

    async fn next(&mut self) -> Result<LogFrame> {
        sleep_until(self.next_frame).await;
        let task = self.supervisor.task(&self.reader.task().id).await?.seen_by(self.stream)?;
        if task.bytes.saturating_sub(self.reader.offset()) > 2 * WINDOW_BYTES {
            self.reader = Self::open(&self.supervisor, &task.id, self.stream, 0).await?;
        }
        let Some(mut piece) = self.reader.next().await? else { return Ok(LogFrame::End) };
        let (began, end) = (Instant::now(), self.reader.offset());
        let skipped = std::mem::replace(&mut self.parsed_to, end) + (piece.len() as u64) < end;
        let parser = self.parser.take().filter(|_| !skipped);
        if skipped {
            piece = piece.slice(clean_start(&piece)..);
        }
        let start = end - piece.len() as u64;
        let known = piece.split_to((self.known_to.clamp(start, end) - start) as usize);
        let parse = move || {
            let mut parser = parser.unwrap_or_default();
            parser.parse(&known);
            (parser.parse(&piece), Some(parser))
        };
        let parsed;
        (parsed, self.parser) = blocking(parse).await;
        self.next_frame = next_frame_at(began, LOG_PAUSE);
        let gap = (skipped && start > self.known_to) || parsed.gap;
        Ok(LogFrame::Lines { gap, lines: parsed.lines, open: parsed.open, end: end.max(self.known_to) })
    }
}

/// Where to begin in a piece that may start within a character or an escape sequence: at its second line, unless
/// that would hide much.
fn clean_start(piece: &[u8]) -> usize {
    let second_line = piece.iter().take(DROPPED_LINE_BYTES).position(|&byte| byte == b'\n').map(|newline| newline + 1);
    let first_char = || piece.iter().take(3).take_while(|&&byte| matches!(byte, 0x80..0xC0)).count();
    second_line.filter(|&start| start < piece.len()).unwrap_or_else(first_char)
}

pub async fn log(call: Call<LogQuery>) -> Result<Response> {
    call.begin_waiting()?;
    let (supervisor, LogQuery { stream, after: known_to }) = (call.app.supervisor, call.query);
    let reader = Tail::open(&supervisor, &call.path_parameter, stream, known_to).await?;
    let tail = Tail { supervisor, stream, reader, parsed_to: 0, known_to, parser: None, next_frame: Instant::now() };
    // At once, so that the page can tell a silent task from a slow connection.
    let first = LogFrame::Lines { gap: false, lines: Vec::new(), open: Line::new(), end: known_to };
    let first = (tail.reader.task().bytes == tail.reader.offset()).then_some(Ok(first));
    Ok(json_lines(stream::iter(first).chain(stream::try_unfold(Some(tail), |tail| async move {
        let Some(mut tail) = tail else { return Ok::<_, Error>(None) };
        let frame = tail.next().await?;
        let rest = (!matches!(frame, LogFrame::End)).then_some(tail);
        Ok(Some((frame, rest)))
    }))))
}
