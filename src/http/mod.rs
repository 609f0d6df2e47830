//! The HTTP interface. `routes` lists every call, and `calls` has their handlers.

mod app;
mod auth;
mod body;
mod call;
mod calls;
mod console_access;
mod openapi;
mod reply;
mod routes;
mod server;
mod shutdown;
mod web_console;
pub mod wire;

use std::sync::Arc;

pub use app::App;
use auth::Access;
use axum::Router;
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::from_fn_with_state;
use axum::response::Response;
use routes::Route;
pub use server::serve;
use taskward::ErrorCode;
use taskward_actors::shared::text;
pub use web_console::restore as restore_web_console;

const SEE_OPENAPI: &str = "GET /openapi.json lists the routes";

/// Every route, for the socket, which only its owner can open.
pub fn socket_router(app: &App) -> Router {
    router(app, routes::all(), SEE_OPENAPI)
}

/// Every route, behind the token, and the web console.
pub fn tcp_router(app: &App, token: String) -> Router {
    let open = routes::all().into_iter().filter(|route| route.operation.access == Access::Anyone);
    let check = Arc::new(auth::TokenCheck { token, open_paths: open.map(|route| route.operation.path).collect() });
    let api = socket_router(app).layer(from_fn_with_state(check.clone(), auth::require_token));
    web_console::token_router(app, check).merge(api)
}

/// What a monitoring system may read with no token.
pub fn metrics_router(app: &App) -> Router {
    let routes = routes::all().into_iter().filter(|route| route.operation.access != Access::Owner);
    router(app, routes, "this port serves only GET /metrics and /healthz")
}

fn router(app: &App, routes: impl IntoIterator<Item = Route>, advice: &'static str) -> Router {
    let refuse = |status| move |method, uri| async move { no_such_route(status, &method, &uri, advice) };
    routes
        .into_iter()
        .fold(Router::new(), |router, route| router.route(route.operation.path, route.handler))
        .method_not_allowed_fallback(refuse(StatusCode::METHOD_NOT_ALLOWED))
        .fallback(refuse(StatusCode::NOT_FOUND))
        .with_state(app.clone())
}

fn no_such_route(status: StatusCode, method: &Method, uri: &Uri, advice: &str) -> Response {
    let asked = text::abridged(&format!("{method} {}", uri.path()), 200);
    reply::error_response_with(status, ErrorCode::InvalidRequest.with(format!("there is no route {asked}; {advice}")))
}
