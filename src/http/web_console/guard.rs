//! What keeps other sites' pages from the console.
//!
//! The key alone would do: it is no cookie, so a browser never adds it to another page's request, not even to that
//! of another port on this machine. The rest is a second line.

use axum::Extension;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use taskward::ErrorCode;

use super::visitor::Visitor;
use crate::http::App;
use crate::http::auth::bearer;
use crate::http::reply::{refusal, refusal_as};

/// With Trusted Types and no policy, the browser refuses to make markup of any string.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

pub async fn confine(response: Response) -> impl IntoResponse {
    let headers = [
        ("content-security-policy", POLICY),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
        ("cache-control", "no-store"),
    ];
    (headers, response)
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn forbidden(message: &str) -> Response {
    refusal_as(StatusCode::FORBIDDEN, ErrorCode::Unauthorized.with(message))
}

/// A site that points its own name at 127.0.0.1 still sends that name. The port may be a tunnel's.
pub async fn require_loopback_name(request: Request, next: Next) -> Response {
    let host = header(request.headers(), "host").and_then(|host| host.parse::<Authority>().ok());
    if host.is_some_and(|host| matches!(host.host(), "127.0.0.1" | "localhost" | "[::1]")) {
        return next.run(request).await;
    }
    forbidden("the console answers only to the names 127.0.0.1 and localhost")
}

pub async fn require_own_page(request: Request, next: Next) -> Response {
    let headers = request.headers();
    // Browsers send the first only to loopback and over TLS. It holds behind a proxy that changes the host, too.
    let is_own = match (header(headers, "sec-fetch-site"), header(headers, "origin")) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => origin.split_once("://").is_some_and(|(_, host)| Some(host) == header(headers, "host")),
        (None, None) => true,
    };
    if is_own { next.run(request).await } else { forbidden("only the console's own page may call this") }
}

/// A stream that the key has opened ends with the key.
pub async fn require_key(
    State(app): State<App>,
    Extension(visitor): Extension<Visitor>,
    request: Request,
    next: Next,
) -> Response {
    let user = visitor.user().await;
    let Some(key) = bearer(&request).filter(|key| app.door.admits(key, user)).map(str::to_owned) else {
        return refusal(ErrorCode::Unauthorized.with("this page is signed out; run `taskward console` for a new link"));
    };
    if request.method() != Method::GET {
        return next.run(request).await;
    }
    let lapse = async move {
        tokio::select! {
            () = app.door.lapse_of(&key) => {}
            () = app.phase.down() => {}
        }
    };
    next.run(request).await.map(|body| Body::from_stream(body.into_data_stream().take_until(lapse)))
}
