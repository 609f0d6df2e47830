//! Turning serde's errors into messages for users.

use std::fmt::Display;

use taskward::{Error, ErrorCode};
use taskward_actors::shared::text;

const MAX_MESSAGE_CHARS: usize = 1000;

/// serde's message without the names of Rust's types. It may quote the input, so its length is bounded.
pub fn invalid_input(error: impl Display) -> Error {
    let plain = [
        ("expected u64", "expected a whole number, not negative"),
        ("expected u32", "expected a whole number from 0 to 4294967295"),
        ("expected u16", "expected a whole number up to 65535"),
        ("expected f64", "expected a number"),
        ("expected value", "expected a string"),
    ];
    let message = plain.iter().fold(error.to_string(), |message, (rust, words)| message.replace(rust, words));
    ErrorCode::InvalidRequest.with(text::abridged(&message, MAX_MESSAGE_CHARS))
}
