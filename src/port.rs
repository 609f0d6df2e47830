//! The port that a wait is for, as a flag and in JSON.

use std::borrow::Cow;
use std::num::NonZeroU16;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const EXPECTED: &str = "expected a port from 1 to 65535, or \"any\"";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum Port {
    Number(u16),
    /// The first on which the task's own processes listen.
    Any,
}

impl FromStr for Port {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "any" => Ok(Self::Any),
            _ => text.parse().map(|port: NonZeroU16| Self::Number(port.get())).map_err(|_| EXPECTED),
        }
    }
}

impl TryFrom<Value> for Port {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) => text.parse(),
            Value::Number(number) => number.to_string().parse(),
            _ => Err(EXPECTED),
        }
    }
}

impl From<Port> for Value {
    fn from(port: Port) -> Self {
        match port {
            Port::Number(number) => number.into(),
            Port::Any => "any".into(),
        }
    }
}

impl JsonSchema for Port {
    fn schema_name() -> Cow<'static, str> {
        "Port".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "integer", "minimum": 1, "maximum": u16::MAX}, {"type": "string", "enum": ["any"]}]})
    }
}
