//! Settings that name a secret, and keeping secrets out of errors.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::error::{ConfigError, Setting, error_at};
use super::text_file::read_text_in_time;

/// Where a secret is kept.
#[derive(Clone)]
pub enum Secret {
    File(PathBuf),
    Variable(String),
}

/// Reads the secret of the setting `{stem}_file` or `{stem}_env`. A relative path starts at `folder`.
pub fn read_secret(stem: &str, secret: &Secret, folder: &Path) -> Result<String> {
    let (text, source) = match secret {
        Secret::File(file) => {
            let path = folder.join(file);
            (read_text_in_time(&path)?, format!("{stem}_file: {} is missing or empty", path.display()))
        }
        // The variable goes unnamed, in case the secret itself was written in its place.
        Secret::Variable(name) => {
            (env::var(name).ok(), format!("{stem}_env: the variable is unset or empty in the daemon's environment"))
        }
    };
    let secret = text.unwrap_or_default().trim().to_owned();
    ensure!(!secret.is_empty(), "{source}; put the {stem} there, and restart the daemon");
    Ok(secret)
}

pub(super) fn secret(
    stem: &str,
    file: Setting<PathBuf>,
    variable: Setting<String>,
) -> Result<Option<Secret>, ConfigError> {
    match (file, variable) {
        (Some(_), Some(variable)) => {
            Err(error_at(&variable, format!("give `{stem}_file` or `{stem}_env`, and not both")))
        }
        (Some(file), None) => Ok(Some(Secret::File(file.into_inner()))),
        (None, variable) => Ok(variable.map(|variable| Secret::Variable(variable.into_inner()))),
    }
}

/// A line of the file, for an error message. After the first delivery or `[fleet]` table, values may be secrets, so
/// only the line's key is shown.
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
