//! The stream of server-sent events.

use axum::http::HeaderValue;
use axum::response::{IntoResponse, Response, Sse, sse};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, future};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Value, json};
use taskward::{Event, Result};

use crate::http::call::{Call, invalid};
use crate::http::reply::Reply;
use crate::http::wire::SEQ_HEADER;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EventsQuery {
    /// Only this session's events.
    session: Option<String>,
}

pub async fn stream(call: Call<EventsQuery>) -> Result<Events> {
    let after = call.headers.get("last-event-id").filter(|id| !id.is_empty()).map(parse_seq).transpose()?;
    call.begin_waiting()?;
    let subscription = call.app.supervisor.subscribe_after(after, call.query.session.as_deref()).await?;
    let (after, is_readable) = (subscription.after(), call.readable_events());
    let events =
        stream::unfold(subscription, async |mut subscription| Some((subscription.next().await?, subscription)));
    Ok(Events { after, events: events.filter(move |event| future::ready(is_readable(event))).boxed() })
}

fn parse_seq(id: &HeaderValue) -> Result<u64> {
    let seq = id.to_str().ok().and_then(|id| id.parse().ok());
    seq.ok_or_else(|| invalid("Last-Event-ID: must be a whole number, the `seq` of the last event received"))
}

/// It has no keep-alive, which would wake an idle daemon.
pub struct Events {
    after: u64,
    events: BoxStream<'static, Event>,
}

impl IntoResponse for Events {
    fn into_response(self) -> Response {
        let message = |event: Event| {
            sse::Event::default().id(event.seq.to_string()).event(event.kind.to_string()).json_data(event)
        };
        ([(SEQ_HEADER, self.after)], Sse::new(self.events.map(message))).into_response()
    }
}

impl Reply for Events {
    fn responses(_: &mut SchemaGenerator) -> Value {
        json!({"200": {
            "description": "One message for each event: `id` is its `seq`, `event` its `type`, and `data` an `Event`.",
            "headers": {SEQ_HEADER: {"description": "The `seq` that it starts after.", "schema": {"type": "integer"}}},
            "content": {"text/event-stream": {"schema": {"type": "string"}}},
        }})
    }
}
