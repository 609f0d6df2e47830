use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An argument, path or environment value, which need not be UTF-8.
///
/// In JSON it is a string, or `{"base64": "…"}` for other bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OsText(OsString);

impl OsText {
    /// The text as the system sees it.
    pub fn as_os_str(&self) -> &OsStr {
        &self.0
    }

    pub(crate) fn lossy(&self) -> Cow<'_, str> {
        self.0.to_string_lossy()
    }
}

impl<T: Into<OsString>> From<T> for OsText {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
#[serde(deny_unknown_fields)]
struct Encoded {
    base64: String,
}

impl Serialize for OsText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.to_str() {
            Some(text) => serializer.serialize_str(text),
            None => Encoded { base64: BASE64_STANDARD.encode(self.0.as_bytes()) }.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for OsText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrBase64)
    }
}

struct TextOrBase64;

impl<'de> Visitor<'de> for TextOrBase64 {
    type Value = OsText;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<OsText, E> {
        Ok(text.into())
    }

    fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<OsText, M::Error> {
        let encoded = Encoded::deserialize(de::value::MapAccessDeserializer::new(map))?;
        let bytes = BASE64_STANDARD.decode(encoded.base64).map_err(de::Error::custom)?;
        Ok(OsString::from_vec(bytes).into())
    }
}

#[cfg(feature = "schema")]
impl schemars::JsonSchema for OsText {
    fn schema_name() -> Cow<'static, str> {
        "OsText".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "description": "A string, or base64 for bytes that are not UTF-8.",
            "anyOf": [{"type": "string"}, generator.subschema_for::<Encoded>()],
        })
    }
}
