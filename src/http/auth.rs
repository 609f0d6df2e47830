//! The token check on TCP.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;
use taskward::ErrorCode;

use super::reply::refusal;
use super::routes::{Access, Route};

pub struct Guard {
    token: String,
    open_paths: Vec<&'static str>,
}

impl Guard {
    pub fn new(token: String, routes: &[Route]) -> Self {
        let open = routes.iter().filter(|route| route.access == Access::Anyone);
        Self { token, open_paths: open.map(|route| route.path).collect() }
    }

    fn admits(&self, request: &Request) -> bool {
        self.open_paths.contains(&request.uri().path())
            || bearer(request).is_some_and(|given| given.as_bytes().ct_eq(self.token.as_bytes()).into())
    }
}

pub fn bearer(request: &Request) -> Option<&str> {
    let (scheme, token) = request.headers().get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub async fn require_token(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    if guard.admits(&request) {
        return next.run(request).await;
    }
    let advice = "the token is missing or wrong; send `Authorization: Bearer` with the file `token` in Taskward's home";
    ([(WWW_AUTHENTICATE, "Bearer")], refusal(ErrorCode::Unauthorized.with(advice))).into_response()
}
