//! The token check on TCP.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;
use taskward::ErrorCode;

use super::reply::error_response;

/// Who may call a route over TCP.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Whoever has the token.
    Owner,
    /// Also whoever reaches the metrics port.
    Monitoring,
    Anyone,
}

pub struct TokenCheck {
    pub token: String,
    /// The paths that need no token.
    pub open_paths: Vec<&'static str>,
}

impl TokenCheck {
    fn accepts(&self, request: &Request) -> bool {
        self.open_paths.contains(&request.uri().path())
            || bearer(request).is_some_and(|given| given.as_bytes().ct_eq(self.token.as_bytes()).into())
    }
}

pub fn bearer(request: &Request) -> Option<&str> {
    let (scheme, token) = request.headers().get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub async fn require_token(State(check): State<Arc<TokenCheck>>, request: Request, next: Next) -> Response {
    if check.accepts(&request) {
        return next.run(request).await;
    }
    let advice = "the token is missing or wrong; send `Authorization: Bearer` with the file `token` in Taskward's home";
    ([(WWW_AUTHENTICATE, "Bearer")], error_response(ErrorCode::Unauthorized.with(advice))).into_response()
}
