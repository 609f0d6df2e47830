//! Dropping a log's front where files cannot have holes.
//!
//! What is kept is copied to `ID.log.d/OFFSET`, named for the offset of its first byte, and `ID.log` becomes a link to
//! that. One rename changes both the bytes and their offset, so a reader or a crash sees either the old or the new.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::folder::{create_private_folder, private_file, remove_file};

/// Where the copies of this log are.
pub fn folder_of(log: &Path) -> PathBuf {
    log.with_added_extension("d")
}

/// The offset in the output of the first byte in the file that `log` leads to now.
pub fn base_of(log: &Path) -> u64 {
    fs::read_link(log).ok().and_then(|target| target.file_name()?.to_str()?.parse().ok()).unwrap_or(0)
}

/// Opens the file that `log` leads to, and returns it with its [base](base_of).
pub fn open(log: &Path) -> io::Result<(File, u64)> {
    loop {
        let (base, opened) = (base_of(log), File::open(log));
        if base == base_of(log) {
            return Ok((opened?, base));
        }
    }
}

/// How much has been logged, with what was dropped.
pub fn logged_bytes(log: &Path) -> io::Result<u64> {
    loop {
        let (base, found) = (base_of(log), log.metadata());
        if base == base_of(log) {
            return Ok(base + found?.len());
        }
    }
}

/// Keeps only the output from `new_base` on.
pub fn drop_before(log: &Path, new_base: u64) -> io::Result<()> {
    let (folder, (mut old, base)) = (folder_of(log), open(log)?);
    create_private_folder(&folder)?;
    // An earlier writer may have been killed in here.
    remove_all_but(&folder, base)?;
    let (copy, link) = (folder.join(new_base.to_string()), folder.join("link"));
    old.seek(SeekFrom::Start(new_base.saturating_sub(base)))?;
    let replace = || {
        io::copy(&mut &old, &mut private_file().open(&copy)?)?;
        // Relative, so that the home can be moved.
        symlink(Path::new(folder.file_name().unwrap_or_default()).join(new_base.to_string()), &link)?;
        fs::rename(&link, log)
    };
    let replaced = replace();
    // What cannot be removed now goes with the next copy, or with the log.
    let _ = remove_all_but(&folder, if replaced.is_ok() { new_base } else { base });
    replaced
}

fn remove_all_but(folder: &Path, base: u64) -> io::Result<()> {
    let kept = folder.join(base.to_string());
    for file in fs::read_dir(folder)? {
        Some(file?.path()).filter(|path| *path != kept).as_deref().map(remove_file).transpose()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_killed_writer_left_is_ignored_and_then_removed() {
        let scratch = tempfile::tempdir().unwrap();
        let log = scratch.path().join("a.log");
        fs::write(&log, "0123456789").unwrap();
        drop_before(&log, 4).unwrap();
        fs::write(folder_of(&log).join("7"), "half of a copy").unwrap();
        symlink("a.log.d/7", folder_of(&log).join("link")).unwrap();
        assert_eq!((base_of(&log), fs::read_to_string(&log).unwrap()), (4, "456789".into()));

        drop_before(&log, 7).unwrap();
        assert_eq!((logged_bytes(&log).unwrap(), fs::read_to_string(&log).unwrap()), (10, "789".into()));
        assert_eq!(fs::read_dir(folder_of(&log)).unwrap().count(), 1);
    }
}
