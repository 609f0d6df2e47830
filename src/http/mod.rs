//! The HTTP interface. `routes` lists every call, and `calls` has their handlers.

mod auth;
mod call;
mod calls;
mod openapi;
mod phase;
mod reply;
mod routes;
mod server;
mod web_console;
pub mod wire;

use std::sync::Arc;

use axum::Router;
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::from_fn_with_state;
use axum::response::Response;
use phase::Phase;
use routes::{Access, Route};
pub use server::serve;
use taskward::{ErrorCode, Supervisor};
use taskward_actors::shared::text;
use web_console::Door;

use crate::home::Home;
use crate::meter::Meter;

/// What every handler works with.
#[derive(Clone)]
pub struct App {
    pub supervisor: Supervisor,
    pub phase: Phase,
    pub door: Door,
    home: Arc<Home>,
    meter: Arc<Meter>,
    #[cfg(feature = "fleet")]
    pub fleet: crate::fleet::Membership,
}

impl App {
    pub fn new(
        home: Home,
        supervisor: Supervisor,
        meter: Arc<Meter>,
        #[cfg(feature = "fleet")] fleet: crate::fleet::Membership,
    ) -> Self {
        Self {
            door: Door::new(home.console_file()),
            home: Arc::new(home),
            supervisor,
            phase: Phase::default(),
            meter,
            #[cfg(feature = "fleet")]
            fleet,
        }
    }
}

const SEE_OPENAPI: &str = "GET /openapi.json lists the routes";

/// Every route, for the socket, which only its owner can open.
pub fn socket_router(app: &App) -> Router {
    router(app, routes::all(), SEE_OPENAPI)
}

/// Every route, behind the token, and the web console.
pub fn tcp_router(app: &App, token: String) -> Router {
    let guard = Arc::new(auth::Guard::new(token, &routes::all()));
    let api = socket_router(app).layer(from_fn_with_state(guard.clone(), auth::require_token));
    web_console::token_router(app, guard).merge(api)
}

/// What a monitoring system may read with no token.
pub fn metrics_router(app: &App) -> Router {
    let routes = routes::all().into_iter().filter(|route| route.access != Access::Owner);
    router(app, routes, "this port serves only GET /metrics and /healthz")
}

fn router(app: &App, routes: impl IntoIterator<Item = Route>, advice: &'static str) -> Router {
    let refuse = |status| move |method, uri| async move { no_such_route(status, &method, &uri, advice) };
    routes
        .into_iter()
        .fold(Router::new(), |router, route| router.route(route.path, route.handler))
        .method_not_allowed_fallback(refuse(StatusCode::METHOD_NOT_ALLOWED))
        .fallback(refuse(StatusCode::NOT_FOUND))
        .with_state(app.clone())
}

fn no_such_route(status: StatusCode, method: &Method, uri: &Uri, advice: &str) -> Response {
    let asked = text::abridged(&format!("{method} {}", uri.path()), 200);
    reply::refusal_as(status, ErrorCode::InvalidRequest.with(format!("there is no route {asked}; {advice}")))
}
