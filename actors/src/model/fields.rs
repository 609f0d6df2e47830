//! Stricter ways to read a field than serde's own.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// Reads a field that may be absent, where `null` is not the same as absent.
pub fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// A struct within a request.
pub trait Object: DeserializeOwned {
    /// For the refusal of anything else.
    const FIELDS: &str;
}

/// Reads an object or `null`. serde would fill a struct from an array too, and take `[]` for all its defaults.
pub fn object<'de, D: Deserializer<'de>, T: Object>(deserializer: D) -> Result<Option<T>, D::Error> {
    struct OnlyObject<T>(PhantomData<T>);
    impl<'de, T: Object> Visitor<'de> for OnlyObject<T> {
        type Value = Option<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "an object with {}", T::FIELDS)
        }

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(None)
        }

        fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
            T::deserialize(MapAccessDeserializer::new(fields)).map(Some)
        }
    }
    deserializer.deserialize_any(OnlyObject(PhantomData))
}
