//! Reading the small text files that users edit: the configuration, secrets and the token.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use taskward::Size;

const MAX_FILE_SIZE: Size = Size(1 << 20);

/// Reads the file as UTF-8, or in the encoding that its byte order mark names. `None` if it does not exist.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_SIZE.0 + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    ensure!(bytes.len() as u64 <= MAX_FILE_SIZE.0, "{} is past the limit of {MAX_FILE_SIZE}", path.display());
    Ok(Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
}
