//! The web console: the page in `dashboards/console/`, and the few calls that it makes.

mod ansi;
mod assets;
mod security;
mod streams;

use std::sync::Arc;

use axum::extract::State;
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use taskward::{ErrorCode, Result};

use super::app::App;
use super::auth::{self, TokenCheck};
use super::call::{Call, handle, invalid};
use super::calls::{logs, start, tasks};
use super::console_access::Peer;
use super::wire::{ConsoleBody, ConsoleLink, Empty};

/// Opens the console's port again if the previous daemon had it open.
pub async fn restore(app: &App) {
    app.console.restore(|| loopback_router(app)).await;
}

pub async fn open(call: Call<Empty, ConsoleBody>) -> Result<Json<ConsoleLink>> {
    if call.body.port == Some(0) {
        return Err(invalid("port: must be from 1 to 65535; leave it out to get a free one"));
    }
    let user = call.body.same_user.then(|| nix::unistd::geteuid().as_raw());
    let (address, code) = call.app.console.issue_code(|| loopback_router(&call.app), call.body.port, user).await?;
    // A browser sends the fragment to nobody, not even in a referrer.
    Ok(Json(ConsoleLink { url: format!("http://{address}/console/#code={code}") }))
}

pub async fn close(call: Call) -> Result<Json<Empty>> {
    call.app.console.close().await.map(|()| Json(Empty {}))
}

/// For the `listen` port, where the calls need the token like any other.
pub fn token_router(app: &App, check: Arc<TokenCheck>) -> Router {
    page(app, calls().route_layer(from_fn_with_state(check, auth::require_token)))
}

/// For the console's own port, which is on loopback, so the `Host` header can be checked.
fn loopback_router(app: &App) -> Router {
    let sign_in = |State(app), Extension(peer), request| handle(app, request, |call| sign_in(call, peer));
    let calls = calls().route_layer(from_fn_with_state(app.clone(), security::require_key));
    page(app, calls.route("/sign-in", post(sign_in)))
        .route("/", get(Redirect::temporary("console/")))
        .layer(from_fn(security::require_loopback_name))
}

/// All that a page's key allows. None of these calls takes a command or input.
fn calls() -> Router<App> {
    Router::new()
        .route("/tasks/{id}/stop", post(|State(app), request| handle(app, request, tasks::stop)))
        .route("/tasks/{id}/rerun", post(|State(app), request| handle(app, request, start::rerun)))
        .route("/tasks/{id}/restart", post(|State(app), request| handle(app, request, start::restart)))
        .route("/tasks/{id}/output", get(|State(app), request| handle(app, request, logs::output)))
        .route("/usage", get(|State(app), request| handle(app, request, usage)))
        .route("/overview", get(|State(app), request| handle(app, request, streams::overview)))
        .route("/tasks/{id}/log", get(|State(app), request| handle(app, request, streams::log)))
}

async fn usage(call: Call) -> Result<Response> {
    Ok(Json(call.app.supervisor.measure_running().await?).into_response())
}

/// Everything under `/console/`.
fn page(app: &App, calls: Router<App>) -> Router {
    assets::router()
        .route("/console", get(Redirect::temporary("console/")))
        .nest("/console/api", calls.route_layer(from_fn(security::require_own_page)))
        .route_layer(map_response(security::add_security_headers))
        .with_state(app.clone())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SignIn {
    code: String,
}

async fn sign_in(call: Call<Empty, SignIn>, peer: Peer) -> Result<Json<Value>> {
    let key = call.app.console.redeem(&call.body.code, peer.user().await).await;
    let refused = || ErrorCode::Unauthorized.with("this link has been used, has expired, or is another user's");
    Ok(Json(json!({"key": key.ok_or_else(refused)?})))
}
