//! How a command's input and output are wired, and what becomes of a log that is full.

use std::fmt;
use std::path::PathBuf;

use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::fields::Object;
use super::{ErrorCode, OsText, Result, Size, check_range};

/// The most input that may wait for a task to read it.
pub const MAX_INPUT: Size = Size(1 << 20);
const MAX_TERMINAL_CELLS: u64 = 10_000;

/// A command's input.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Stdin {
    /// What it reads first, up to 1 MiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<OsText>,
    /// Whether more can be sent later. If not, the input ends after `text`.
    pub keep_open: bool,
}

impl Object for Stdin {
    const FIELDS: &str = "`text` or `keep_open`";
}

impl Stdin {
    /// This text, and then the end of the input.
    pub fn text(text: impl Into<OsText>) -> Self {
        Self { text: Some(text.into()), keep_open: false }
    }

    /// Nothing yet, and open for [`Supervisor::input`](crate::api::Supervisor::input).
    pub fn open() -> Self {
        Self { text: None, keep_open: true }
    }
}

pub(crate) fn check_input(field: &str, text: &OsText) -> Result<()> {
    if text.as_os_str().len() as u64 <= MAX_INPUT.0 {
        return Ok(());
    }
    Err(ErrorCode::TooLarge.with(format!("{field}: is past the limit of {MAX_INPUT}; send it in parts, or in a file")))
}

/// A terminal, by its size.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Pty {
    /// Its height, from 1 to 10,000. Default: 24.
    pub rows: u32,
    /// Its width, from 1 to 10,000. Default: 80.
    pub cols: u32,
}

impl Default for Pty {
    fn default() -> Self {
        Self { rows: 24, cols: 80 }
    }
}

impl Pty {
    pub(crate) fn check(self) -> Result<()> {
        check_range("rows", self.rows.into(), 1, MAX_TERMINAL_CELLS)?;
        check_range("cols", self.cols.into(), 1, MAX_TERMINAL_CELLS).map(drop)
    }

    /// Reads `true`, `false` or a size. An untagged enum would not say what is wrong with a size.
    pub(crate) fn switch_or_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Self>, D::Error> {
        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = Option<Pty>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("true, false, or an object with `rows` and `cols`")
            }

            fn visit_unit<E>(self) -> Result<Self::Value, E> {
                Ok(None)
            }

            fn visit_bool<E>(self, wanted: bool) -> Result<Self::Value, E> {
                Ok(wanted.then(Pty::default))
            }

            fn visit_map<A: MapAccess<'de>>(self, size: A) -> Result<Self::Value, A::Error> {
                Pty::deserialize(MapAccessDeserializer::new(size)).map(Some)
            }
        }
        deserializer.deserialize_any(Either)
    }

    #[cfg(feature = "schema")]
    pub(crate) fn switch_or_size_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"anyOf": [{"type": "boolean"}, generator.subschema_for::<Self>()]})
    }
}

/// What to do with output that the log has no room for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Overflow {
    /// Stop the task, as `output_limit`.
    #[default]
    Stop,
    /// Drop the oldest output. Offsets keep their meaning.
    KeepTail,
}

/// Where a command's stderr goes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stderr {
    /// Into the one log, in order with stdout.
    #[default]
    Merged,
    /// Into a second log, under the same budget.
    Separate,
}

impl Stderr {
    /// The logs that a task has.
    pub(crate) fn streams(self) -> &'static [Stream] {
        match self {
            Self::Merged => &[Stream::Stdout],
            Self::Separate => &[Stream::Stdout, Stream::Stderr],
        }
    }
}

/// One of a task's logs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Stream {
    /// The log that every task has. Unless stderr is separate, it holds that too.
    #[default]
    Stdout,
    /// The second log of a task whose stderr is separate.
    Stderr,
}

/// The second log of a task whose stderr is separate.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct StderrLog {
    /// How much has been logged to it.
    pub bytes: u64,
    /// How much of that has been dropped from its front.
    pub first_offset: u64,
    /// Its file.
    #[serde(serialize_with = "super::task::lossy")]
    pub log_path: PathBuf,
}

/// The part of a log that is on disk.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Extent {
    pub first_offset: u64,
    pub bytes: u64,
}

impl Extent {
    pub fn kept(self) -> u64 {
        self.bytes - self.first_offset
    }
}
