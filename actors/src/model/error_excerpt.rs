//! A passage of a log that explains a failure.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Stream;

/// Lines of a task's log that are likely to say why it failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ErrorExcerpt {
    /// The number of its first line in the log, counted from 1.
    pub line: u64,
    /// Its lines, cleaned.
    pub text: String,
    /// Set if it is from the second log of a task whose stderr is separate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stream: Option<Stream>,
}

/// A heading such as `[line 12]`, and then its lines.
impl fmt::Display for ErrorExcerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let log = if self.stream == Some(Stream::Stderr) { "stderr " } else { "" };
        write!(f, "[{log}line {}]\n{}", self.line, self.text)
    }
}

/// The room that `text` takes in a notice, where XML's own characters are escaped.
pub fn escaped_chars(text: impl AsRef<[u8]>) -> usize {
    let chars = |byte: &u8| match byte {
        b'<' | b'>' => "&lt;".len(),
        b'&' => "&amp;".len(),
        0x80..0xC0 => 0,
        _ => 1,
    };
    text.as_ref().iter().map(chars).sum()
}
