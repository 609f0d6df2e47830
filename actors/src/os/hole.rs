//! Giving back the front of a file, while the rest stays where it is.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

/// Only whole blocks of this size can be given back.
pub fn block_size(file: &File) -> io::Result<u64> {
    Ok(file.metadata()?.blksize().max(4096))
}

/// Frees these bytes, which then read as NULs. `Unsupported` means that no holes are made here.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn punch(file: &File, start: u64, end: u64) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if !super::backend::is_portable() {
        use rustix::fs::{FallocateFlags, fallocate};
        let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        match rustix::io::retry_on_intr(|| fallocate(file, flags, start, end - start)) {
            Err(error) if super::backend::is_missing_call(error) => {}
            punched => return Ok(punched?),
        }
    }
    Err(io::ErrorKind::Unsupported.into())
}

/// Where the hole at the file's front ends. It waits for a punch that is under way.
///
/// The portable back end asks too, as it may read a log that Linux's own has written.
pub fn first_data(file: &File) -> io::Result<u64> {
    use rustix::io::Errno;

    // No holes are made on macOS, where this seek can also pass over the data that it starts in.
    if !cfg!(target_os = "linux") {
        return Ok(0);
    }
    // Taken first, as the file may grow after it was found to hold nothing.
    let size = file.metadata()?.len();
    match rustix::fs::seek(file, rustix::fs::SeekFrom::Data(0)) {
        Err(Errno::NXIO) => Ok(size),
        // The file system knows of no holes.
        Err(Errno::INVAL) => Ok(0),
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
