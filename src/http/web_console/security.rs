//! Keeping other sites' pages out of the console.
//!
//! The key alone is enough: it is not a cookie, so a browser never adds it to another page's request, not even to that
//! of another port on this machine. The other checks are defence in depth.

use axum::Extension;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use taskward::ErrorCode;

use crate::http::app::App;
use crate::http::auth::bearer;
use crate::http::console_access::Peer;
use crate::http::reply::{error_response, error_response_with};

/// With Trusted Types and no policy, the browser refuses to make markup of any string.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

pub async fn add_security_headers(response: Response) -> impl IntoResponse {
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
    error_response_with(StatusCode::FORBIDDEN, ErrorCode::Unauthorized.with(message))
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
    // Browsers send `Sec-Fetch-Site` only to loopback and over TLS. It stays right behind a proxy that changes the host.
    let is_own = match (header(headers, "sec-fetch-site"), header(headers, "origin")) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => origin.split_once("://").is_some_and(|(_, host)| Some(host) == header(headers, "host")),
        (None, None) => true,
    };
    if is_own { next.run(request).await } else { forbidden("only the console's own page may call this") }
}

/// A stream ends when the key that opened it expires.
pub async fn require_key(
    State(app): State<App>,
    Extension(peer): Extension<Peer>,
    request: Request,
    next: Next,
) -> Response {
    let user = peer.user().await;
    let Some(key) = bearer(&request).filter(|key| app.console.accepts(key, user)).map(str::to_owned) else {
        return error_response(
            ErrorCode::Unauthorized.with("this page is signed out; run `taskward console` for a new link"),
        );
    };
    if request.method() != Method::GET {
        return next.run(request).await;
    }
    let expiry = async move {
        tokio::select! {
            () = app.console.key_expired(&key) => {}
            () = app.shutdown.finished() => {}
        }
    };
    next.run(request).await.map(|body| Body::from_stream(body.into_data_stream().take_until(expiry)))
}
