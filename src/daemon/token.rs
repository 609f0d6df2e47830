//! The secret that calls over TCP present.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use taskward_actors::folder;
use taskward_actors::shared::random_token;

use crate::config::read_text;

const MIN_CHARS: usize = 16;

pub fn load_or_create(path: &Path) -> Result<String> {
    let Some(text) = read_text(path)? else {
        return create(path).with_context(|| format!("cannot write {}", path.display()));
    };
    let token = text.trim();
    ensure!(
        token.len() >= MIN_CHARS && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "{} must hold one word of at least {MIN_CHARS} ASCII characters; remove it to get a new token",
        path.display()
    );
    Ok(token.to_owned())
}

/// Written under another name first, so that a crash cannot leave half a token.
fn create(path: &Path) -> io::Result<String> {
    let (token, draft) = (random_token(), path.with_extension("new"));
    let mut file = folder::private_file().truncate(true).open(&draft)?;
    writeln!(file, "{token}")?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    Ok(token)
}
