//! Giving back the front of a file, while the rest stays where it is.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use rustix::fs::{FallocateFlags, SeekFrom, fallocate, seek};
use rustix::io::{Errno, retry_on_intr};

/// Only whole blocks of this size can be given back.
pub fn block_size(file: &File) -> io::Result<u64> {
    Ok(file.metadata()?.blksize().max(4096))
}

/// Frees the bytes from `start` to `end`, which then read as NULs.
pub fn punch(file: &File, start: u64, end: u64) -> io::Result<()> {
    Ok(retry_on_intr(|| fallocate(file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, start, end - start))?)
}

/// Where the hole at the file's front ends. It waits for a punch that is under way.
pub fn first_data(file: &File) -> io::Result<u64> {
    // Taken first, as the file may grow after it was found to hold nothing.
    let size = file.metadata()?.len();
    match seek(file, SeekFrom::Data(0)) {
        Err(Errno::NXIO) => Ok(size),
        found => Ok(found?),
    }
}

/// The smallest hole that the file system of `folder` makes and finds again, if it makes any.
pub fn smallest_in(folder: &Path) -> io::Result<Option<u64>> {
    let file = tempfile::tempfile_in(folder)?;
    let block = block_size(&file)?;
    file.write_all_at(b"xx", block - 1)?;
    match punch(&file, 0, block) {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(None),
        punched => Ok(Some(punched.and_then(|()| first_data(&file))?).filter(|&hole| hole == block)),
    }
}
