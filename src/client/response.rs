use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, anyhow};
use serde::de::DeserializeOwned;

use super::{Deadline, Failure, Result};
use crate::http::wire::{ErrorBody, OFFSET_HEADER, SEQ_HEADER};

const UNREADABLE: &str = "cannot read the daemon's reply; if it is newer than this program, upgrade the program";
const PIECE_BYTES: usize = 64 * 1024;

/// A successful reply, whose body is still to be read.
pub struct Response {
    stream: BufReader<UnixStream>,
    length: Option<u64>,
    /// The event that a stream of them starts after.
    pub seq: Option<u64>,
    /// The byte that a raw log starts at.
    pub offset: Option<u64>,
}

impl Response {
    /// Reads the head. An error status becomes the error that its body holds.
    pub fn receive(stream: UnixStream) -> Result<Self> {
        let mut reply =
            Self { stream: BufReader::with_capacity(PIECE_BYTES, stream), length: None, seq: None, offset: None };
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.extend(reply.line()?);
        }
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut parsed = httparse::Response::new(&mut headers);
        parsed.parse(&head).context(UNREADABLE)?;
        let number = |name: &str| {
            let header = parsed.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?;
            str::from_utf8(header.value).ok()?.parse().ok()
        };
        (reply.length, reply.seq) = (number("content-length"), number(SEQ_HEADER));
        reply.offset = number(OFFSET_HEADER);
        if matches!(parsed.code, Some(200..300)) {
            return Ok(reply);
        }
        Err(match serde_json::from_slice::<ErrorBody>(&reply.whole_body()?) {
            Ok(body) => body.error.into(),
            Err(_) => anyhow!("the daemon refused the request: {}", parsed.reason.unwrap_or_default()).into(),
        })
    }

    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        decode(&self.whole_body()?)
    }

    fn whole_body(self) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        self.stream
            .take(self.length.unwrap_or(u64::MAX))
            .read_to_end(&mut body)
            .map_err(|_| Failure::ConnectionLost)?;
        if self.length.is_some_and(|length| length > body.len() as u64) {
            return Err(Failure::ConnectionLost);
        }
        Ok(body)
    }

    /// The next line, with its newline.
    pub fn line(&mut self) -> Result<Vec<u8>> {
        self.read_line()?.ok_or(Failure::ConnectionLost)
    }

    /// The next line, or `None` if the deadline comes first. Nothing more can be read after that.
    pub fn line_before(&mut self, deadline: Deadline) -> Result<Option<Vec<u8>>> {
        if deadline.has_passed() {
            return Ok(None);
        }
        // A timeout of zero would mean no timeout.
        let timeout = deadline.left().map(|left| left.max(Duration::from_micros(1)));
        match self.stream.get_ref().set_read_timeout(timeout) {
            // macOS says this once the daemon has closed the connection, and then no read can block.
            Err(error) if error.kind() == ErrorKind::InvalidInput => {}
            set => set.context("cannot set a time limit")?,
        }
        self.read_line()
    }

    fn read_line(&mut self) -> Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        match self.stream.read_until(b'\n', &mut line) {
            Ok(_) if line.ends_with(b"\n") => Ok(Some(line)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            _ => Err(Failure::ConnectionLost),
        }
    }

    /// Hands over the body as it comes, until the connection ends for any reason.
    pub fn each_piece(mut self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        while let Ok(piece @ [_, ..]) = self.stream.fill_buf() {
            let length = piece.len();
            take(piece)?;
            self.stream.consume(length);
        }
        Ok(())
    }
}

pub fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    match serde_json::from_slice(json) {
        Err(error) if error.is_eof() => Err(Failure::ConnectionLost),
        decoded => Ok(decoded.context(UNREADABLE)?),
    }
}
