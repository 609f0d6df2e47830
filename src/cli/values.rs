//! Parsers for the values of flags.

use std::time::Duration;

use serde::de::{DeserializeOwned, IntoDeserializer, value};

pub use crate::config::parse_duration as duration;

/// A duration for a field that counts whole seconds.
pub fn seconds(text: &str) -> Result<u64, String> {
    let whole = Some(duration(text)?).filter(|duration| duration.subsec_nanos() == 0);
    whole.as_ref().map(Duration::as_secs).ok_or_else(|| "must be a whole number of seconds".to_owned())
}

/// One of an enum's values, as JSON spells it.
pub fn word<T: DeserializeOwned>(text: &str) -> Result<T, value::Error> {
    T::deserialize(text.into_deserializer())
}

/// A task's id, a prefix of it, or its name.
pub fn task(text: &str) -> Result<String, &'static str> {
    if text.is_empty() { Err("is empty; give a task's id or name") } else { Ok(text.to_owned()) }
}
