//! The kinds of value that settings have, each with an error that says how to write it.

use std::net::SocketAddr;
use std::time::Duration;

use serde::Deserialize;
use taskward::Size;
use toml::Value;

/// Reads bare seconds, or a duration with units such as `30m` or `1h 30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let parsed = match text.trim().parse::<f64>() {
        Ok(secs) => Duration::try_from_secs_f64(secs).ok(),
        Err(_) => humantime::parse_duration(text.trim()).ok(),
    };
    parsed.ok_or_else(|| format!("{text:?} is not a duration; write seconds, or a unit as in \"30m\""))
}

/// Declares a setting's kind: what it holds, and how that is read from a TOML value.
macro_rules! kind {
    ($name:ident($held:ty), $expected:literal, |$value:ident| $read:expr) => {
        #[derive(Deserialize)]
        #[serde(try_from = "Value")]
        pub struct $name($held);

        impl TryFrom<Value> for $name {
            type Error = &'static str;

            fn try_from($value: Value) -> Result<Self, Self::Error> {
                $read.map(Self).ok_or(concat!("expected ", $expected))
            }
        }

        impl From<$name> for $held {
            fn from(setting: $name) -> Self {
                setting.0
            }
        }
    };
}

kind!(Count(u32), "a whole number from 0 to 4294967295, without quotes", |value| {
    value.as_integer().and_then(|count| count.try_into().ok())
});

kind!(Bytes(Size), "a size: a whole number of bytes, or a unit as in \"32MiB\"", |value| match value {
    Value::Integer(bytes) => bytes.try_into().ok().map(Size),
    Value::String(text) => text.parse().ok(),
    _ => None,
});

kind!(Time(Duration), "a duration: a number of seconds, or a unit as in \"30m\"", |value| match value {
    Value::Integer(secs) => secs.try_into().ok().map(Duration::from_secs),
    Value::Float(secs) => Duration::try_from_secs_f64(secs).ok(),
    Value::String(text) => parse_duration(&text).ok(),
    _ => None,
});

kind!(Address(SocketAddr), "an IP address and a port, as in \"127.0.0.1:7420\"", |value| {
    value.as_str().and_then(|text| text.trim().parse().ok())
});
