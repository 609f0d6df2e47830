//! A passage of a log that explains a failure.

use serde::{Deserialize, Serialize};

/// Lines of a task's log that are likely to say why it failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ErrorExcerpt {
    /// The number of its first line in the log, counted from 1.
    pub line: u64,
    /// Its lines, cleaned.
    pub text: String,
}
