//! Settings that name a secret, and keeping secrets out of errors.

use std::path::PathBuf;

use super::{Fault, Key, fault};

/// Where a secret is kept.
#[derive(Clone)]
pub enum Secret {
    File(PathBuf),
    Variable(String),
}

pub(super) fn secret(stem: &str, file: Key<PathBuf>, variable: Key<String>) -> Result<Option<Secret>, Fault> {
    match (file, variable) {
        (Some(_), Some(variable)) => Err(fault(&variable, format!("give `{stem}_file` or `{stem}_env`, and not both"))),
        (Some(file), None) => Ok(Some(Secret::File(file.into_inner()))),
        (None, variable) => Ok(variable.map(|variable| Secret::Variable(variable.into_inner()))),
    }
}

/// A line of the file as an error may show it. From the first delivery or the fleet on that is its key: a value may be a secret.
pub(super) fn line_without_secrets(source: &str, number: usize) -> &str {
    let line = source.lines().nth(number).unwrap_or_default();
    // By the text alone, as the file may not parse.
    let begins_secrets = |line: &str| {
        let name = line.trim_start_matches(['[', ' ', '\t', '"', '\'']);
        name.starts_with("deliver") || name.starts_with("fleet")
    };
    if !source.lines().take(number + 1).any(begins_secrets) || ["[[delivery]]", "[fleet]"].contains(&line.trim()) {
        return line;
    }
    let is_key = |key: &&str| key.trim().chars().all(|c| c.is_ascii_lowercase() || c == '_');
    line.split_once('=').map(|(key, _)| key).filter(is_key).unwrap_or("…")
}
