//! A request, in HTTP/1.0: its reply is never chunked, and ends with the connection.

use std::io::Write;
use std::os::unix::net::UnixStream;

use anyhow::Context;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use super::{Response, Result};
use crate::http::wire::PREFER_MINIMAL;

const USER_AGENT: &str = concat!("taskward/", env!("CARGO_PKG_VERSION"));

pub struct HttpRequest {
    method: &'static str,
    target: String,
    /// Whole lines.
    headers: String,
    body: Vec<u8>,
}

impl HttpRequest {
    /// A call to `/v1/` and these path segments.
    pub fn new(method: &'static str, segments: &[&str]) -> Self {
        let encoded = segments.iter().map(|segment| format!("/{}", utf8_percent_encode(segment, NON_ALPHANUMERIC)));
        Self::to(method, format!("/v1{}", encoded.collect::<String>()))
    }

    pub fn health() -> Self {
        Self::to("GET", "/healthz".into())
    }

    fn to(method: &'static str, target: String) -> Self {
        Self { method, target, headers: String::new(), body: Vec::new() }
    }

    pub fn query(mut self, query: impl Serialize) -> Result<Self> {
        let encoded = serde_urlencoded::to_string(query).context("cannot encode the query")?;
        self.target = format!("{}?{encoded}", self.target);
        Ok(self)
    }

    pub fn body(self, body: &impl Serialize) -> Result<Self> {
        Ok(Self { body: serde_json::to_vec(body).context("cannot encode the request")?, ..self })
    }

    pub fn last_event_id(self, seq: Option<u64>) -> Self {
        seq.into_iter().fold(self, |request, seq| request.header(("Last-Event-ID", &seq.to_string())))
    }

    /// Asks for tasks without their present usage and ports, which take time to read.
    pub fn minimal(self) -> Self {
        self.header(PREFER_MINIMAL)
    }

    fn header(mut self, (name, value): (&str, &str)) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub fn send(&self, mut stream: UnixStream) -> Result<Response> {
        let Self { method, target, headers, body } = self;
        let head = format!(
            "{method} {target} HTTP/1.0\r\nUser-Agent: {USER_AGENT}\r\nContent-Length: {}\r\n{headers}\r\n",
            body.len()
        );
        // The daemon may refuse a large request before it has all of it. The reply, or the lack of one, says what happened.
        let _ = stream.write_all(&[head.as_bytes(), body].concat());
        Response::receive(stream)
    }
}
