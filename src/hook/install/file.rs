//! Reading and replacing files that belong to someone else.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use taskward::Size;
use taskward_actors::folder::create_private_folder;
use tempfile::NamedTempFile;

use super::Change;

/// Claude Code keeps its history beside its MCP servers.
const MAX_SIZE: Size = Size(64 << 20);
const MAX_SYMLINKS: usize = 40;

/// The file's text, with no byte order mark. Empty if it is absent.
pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_SIZE.0 + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        read => ensure!(read? as u64 <= MAX_SIZE.0, "it is past the limit of {MAX_SIZE}"),
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "it is not UTF-8");
    Ok(text.into_owned())
}

/// A bare name is looked up on the host's PATH, so it never counts as gone.
pub fn is_gone(program: &str) -> bool {
    Path::new(program).is_absolute() && !Path::new(program).exists()
}

/// Replaces each file in one step, once all their new texts are on disk.
pub fn write_all(changes: &[Change]) -> Result<()> {
    let stage = |change: &Change| stage(change).with_context(|| format!("cannot write {}", change.path.display()));
    for (staged, target) in changes.iter().map(stage).collect::<Result<Vec<_>>>()? {
        staged.persist(&target).with_context(|| format!("cannot replace {}", target.display()))?;
    }
    Ok(())
}

fn stage(change: &Change) -> Result<(NamedTempFile, PathBuf)> {
    let target = resolve_symlinks(&change.path);
    let folder = target.parent().context("it is not a file")?;
    create_private_folder(folder)?;
    let mut staged = NamedTempFile::new_in(folder)?;
    staged.write_all(change.text.as_bytes())?;
    if let Ok(old) = fs::metadata(&target) {
        // Only root can do this, and only root needs to.
        let _ = fchown(&staged, Some(old.uid()), Some(old.gid()));
        staged.as_file().set_permissions(old.permissions())?;
    }
    staged.as_file().sync_all()?;
    Ok((staged, target))
}

/// Unlike `canonicalize`, this follows a link to a file that is not there yet.
fn resolve_symlinks(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MAX_SYMLINKS).last().unwrap_or_default()
}
