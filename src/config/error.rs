//! Errors that point at a place in the configuration file.

use toml::Spanned;

/// What is wrong with the file, and at which byte.
pub struct ConfigError {
    pub at: usize,
    pub message: String,
}

/// An optional setting, with its place in the file.
pub type Setting<T> = Option<Spanned<T>>;

pub fn error_at<T>(key: &Spanned<T>, message: impl Into<String>) -> ConfigError {
    ConfigError { at: key.span().start, message: message.into() }
}
