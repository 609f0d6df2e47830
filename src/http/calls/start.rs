//! Starting tasks.
//!
//! When a client hangs up, the server drops its handler's future and its reply's body. One of them owns the `Attached`
//! of an attached start, so the task is cancelled then.

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Value, json};
use taskward::{Attached, Request, Result, Started};
use taskward_actors::os::inherited;

use super::tasks::{NameLookup, TaskQuery};
use crate::http::call::Call;
use crate::http::reply::{Reply, json_response};
use crate::http::wire::RerunBody;

const JSON_LINES: &str = "application/x-ndjson";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StartQuery {
    /// Replies with two lines: the task at once, and again when it ends. Closing the connection first cancels it.
    attached: bool,
}

pub async fn start(mut call: Call<StartQuery, Request>) -> Result<Start> {
    call.app.meter.expect_samples();
    inherit_from_caller(call.caller_pid(), &mut call.body);
    if call.query.attached || call.body.wait_secs.is_some() {
        call.begin_waiting()?;
    }
    if call.query.attached {
        return Ok(Start(two_lines(call.app.supervisor.start_attached(call.body).await?)));
    }
    Ok(Start(Created(call.app.supervisor.start(call.body).await?).into_response()))
}

/// A pooled task keeps the priority and the limits of its node.
pub fn inherit_from_caller(caller: Option<i32>, request: &mut Request) {
    if let (Some(pid), None) = (caller, &request.pool) {
        inherited::copy_from_caller(pid, request);
    }
}

fn two_lines(attached: Attached) -> Response {
    let lines = stream::iter([Ok(attached.started().clone())]).chain(stream::once(attached.finish()));
    let lines = lines.map(|started| anyhow::Ok(serde_json::to_string(&started?)? + "\n"));
    (StatusCode::CREATED, [(CONTENT_TYPE, JSON_LINES)], Body::from_stream(lines)).into_response()
}

pub async fn rerun(call: Call<NameLookup, RerunBody>) -> Result<Created> {
    call.app.meter.expect_samples();
    let (supervisor, id) = (&call.app.supervisor, call.task_id().await?);
    match &call.body.idempotency_key {
        Some(key) => supervisor.rerun_with_key(&id, key).await.map(Created),
        None => supervisor.rerun(&id).await.map(Created),
    }
}

pub async fn restart(call: Call<NameLookup, RerunBody>) -> Result<Created> {
    call.app.meter.expect_samples();
    let (id, key) = (call.unfinished_task_id().await?, call.body.idempotency_key.clone());
    call.app.supervisor.restart_as(&id, call.query.session(), key).await.map(Created)
}

pub struct Created(pub Started);

impl IntoResponse for Created {
    fn into_response(self) -> Response {
        (StatusCode::CREATED, Json(self.0)).into_response()
    }
}

impl Reply for Created {
    fn responses(schemas: &mut SchemaGenerator) -> Value {
        json!({"201": json_response::<Started>("The task is running or queued, or has ended already.", schemas)})
    }
}

/// A [`Created`], or the two lines of an attached start.
pub struct Start(Response);

impl IntoResponse for Start {
    fn into_response(self) -> Response {
        self.0
    }
}

impl Reply for Start {
    fn responses(schemas: &mut SchemaGenerator) -> Value {
        let mut responses = Created::responses(schemas);
        responses["201"]["content"][JSON_LINES] = json!({"schema": schemas.subschema_for::<Started>()});
        responses
    }
}
