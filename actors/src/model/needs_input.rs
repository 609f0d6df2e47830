//! A task that seems to wait for someone to type.

use serde::{Deserialize, Serialize};

/// Shown while a task seems to wait for input.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct NeedsInput {
    /// What it last showed, such as `Password:`. It may be empty.
    pub prompt: String,
}
