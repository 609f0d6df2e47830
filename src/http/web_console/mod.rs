//! The web console: the page in `dashboards/console/`, and the few calls that it makes.

mod assets;
mod door;
mod guard;
mod paint;
mod passes;
mod streams;
mod visitor;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
pub use door::Door;
use serde::Deserialize;
use serde_json::{Value, json};
use taskward::{ErrorCode, Result};

use self::visitor::Visitor;
use super::auth::{self, Guard};
use super::call::{Call, invalid};
use super::reply::refusal;
use super::wire::{ConsoleBody, ConsoleLink, Empty};
use super::{App, routes};

/// The routes of the HTTP interface that a page's key is good for. None takes a command.
const ACTIONS: [&str; 2] = ["stopTask", "rerunTask"];

pub async fn open(call: Call<Empty, ConsoleBody>) -> Result<Json<ConsoleLink>> {
    if call.body.port == Some(0) {
        return Err(invalid("port: must be from 1 to 65535; leave it out to get a free one"));
    }
    let user = call.body.same_user.then(|| nix::unistd::geteuid().as_raw());
    let (address, code) = call.app.door.invite(&call.app, call.body.port, user).await?;
    // A browser sends the fragment to nobody, not even in a referrer.
    Ok(Json(ConsoleLink { url: format!("http://{address}/console/#code={code}") }))
}

pub async fn close(call: Call) -> Result<Json<Empty>> {
    call.app.door.close().await.map(|()| Json(Empty {}))
}

/// For the `listen` port, where the calls need the token like any other.
pub fn token_router(app: &App, guard: Arc<Guard>) -> Router {
    page(app, calls().route_layer(from_fn_with_state(guard, auth::require_token)))
}

/// For the console's own port, which is on loopback and so knows its names.
fn loopback_router(app: &App) -> Router {
    let sign_in = |State(app), Extension(visitor), request| answer(app, request, |call| sign_in(call, visitor));
    let calls = calls().route_layer(from_fn_with_state(app.clone(), guard::require_key));
    page(app, calls.route("/sign-in", post(sign_in)))
        .route("/", get(Redirect::temporary("console/")))
        .layer(from_fn(guard::require_loopback_name))
}

fn calls() -> Router<App> {
    let actions = routes::all().into_iter().filter(|route| ACTIONS.contains(&route.id));
    actions
        .fold(Router::new(), |calls, route| calls.route(route.path.trim_start_matches("/v1"), route.handler))
        .route("/overview", get(|State(app), request| answer(app, request, streams::overview)))
        .route("/tasks/{id}/log", get(|State(app), request| answer(app, request, streams::log)))
}

/// Everything under `/console/`.
fn page(app: &App, calls: Router<App>) -> Router {
    assets::router()
        .route("/console", get(Redirect::temporary("console/")))
        .nest("/console/api", calls.route_layer(from_fn(guard::require_own_page)))
        .route_layer(map_response(guard::confine))
        .with_state(app.clone())
}

async fn answer<Q, B, R, Answer>(app: App, request: Request, handler: impl FnOnce(Call<Q, B>) -> Answer) -> Response
where
    Answer: Future<Output = Result<R>>,
    Q: for<'de> Deserialize<'de>,
    B: for<'de> Deserialize<'de>,
    R: IntoResponse,
{
    async { handler(Call::read(app, request).await?).await }.await.map_or_else(refusal, IntoResponse::into_response)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SignIn {
    code: String,
}

async fn sign_in(call: Call<Empty, SignIn>, visitor: Visitor) -> Result<Json<Value>> {
    let key = call.app.door.redeem(&call.body.code, visitor.user().await).await;
    let refused = || ErrorCode::Unauthorized.with("this link has been used, has expired, or is another user's");
    Ok(Json(json!({"key": key.ok_or_else(refused)?})))
}
