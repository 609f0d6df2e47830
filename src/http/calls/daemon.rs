//! Calls about the daemon itself.

use axum::Json;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use schemars::SchemaGenerator;
use serde_json::{Value, json};
use taskward::{ErrorCode, Result};

use crate::http::call::Call;
use crate::http::reply::Reply;
use crate::http::wire::{API_LEVEL, Empty, Health, ShutdownBody};

/// The daemon itself carries out the shutdown, so it continues if the caller hangs up.
pub async fn shutdown(call: Call<Empty, ShutdownBody>) -> Result<Json<Empty>> {
    call.app.shutdown.request(call.body.stop_tasks);
    if call.body.stop_tasks && !call.app.shutdown.stops_tasks() {
        let advice = "the daemon is shutting down already, and leaves its tasks running; start it again to stop them";
        return Err(ErrorCode::Conflict.with(advice));
    }
    call.app.shutdown.finished().await;
    Ok(Json(Empty {}))
}

pub async fn health(call: Call) -> Result<Json<Health>> {
    if call.app.shutdown.is_requested() {
        return Err(ErrorCode::Closed.with("the daemon is shutting down; start it again once it has gone"));
    }
    Ok(Json(Health { status: "ok".into(), version: env!("CARGO_PKG_VERSION").into(), api_level: API_LEVEL }))
}

pub async fn metrics(call: Call) -> Result<PrometheusText> {
    Ok(PrometheusText(call.app.meter.render()))
}

pub struct PrometheusText(String);

impl IntoResponse for PrometheusText {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], self.0).into_response()
    }
}

impl Reply for PrometheusText {
    fn responses(_: &mut SchemaGenerator) -> Value {
        let content = json!({"text/plain": {"schema": {"type": "string"}}});
        json!({"200": {"description": "The Prometheus text format.", "content": content}})
    }
}
