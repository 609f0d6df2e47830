//! Reading a log whose front may be dropped at any moment.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;

use crate::model::Overflow;
use crate::os::hole;

pub struct KeptFile {
    file: File,
    drops: bool,
    first_offset: AtomicU64,
}

impl KeptFile {
    pub fn open(path: &Path, overflow: Overflow) -> io::Result<Self> {
        let log = Self { file: File::open(path)?, drops: overflow == Overflow::KeepTail, first_offset: 0.into() };
        log.find_front().map(|()| log)
    }

    /// For a copy of a log, whose front had been dropped up to `first_offset`.
    pub fn copied(file: File, first_offset: u64) -> Self {
        Self { file, drops: false, first_offset: first_offset.into() }
    }

    fn find_front(&self) -> io::Result<()> {
        if self.drops {
            self.first_offset.fetch_max(hole::first_data(&self.file)?, Ordering::Relaxed);
        }
        Ok(())
    }

    /// How much had been dropped at the last look.
    pub fn first_offset(&self) -> u64 {
        self.first_offset.load(Ordering::Relaxed)
    }

    pub fn size(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    /// What is left of the bytes from `start` to `end`, and the offset at which that begins.
    pub fn read(&self, start: u64, end: u64) -> io::Result<(u64, Bytes)> {
        let kept_from = || self.first_offset().min(end).max(start);
        let from = kept_from();
        let (mut bytes, mut filled) = (vec![0; end.saturating_sub(from) as usize], 0);
        // No seek, as a read whose caller has gone may still be running beside this one.
        while filled < bytes.len()
            && let more @ 1.. = self.file.read_at(&mut bytes[filled..], from + filled as u64)?
        {
            filled += more;
        }
        bytes.truncate(filled);
        // A hole reads as NULs, and only a look after the read shows one that was made during it.
        if self.drops && bytes.contains(&0) {
            self.find_front()?;
        }
        let start = kept_from();
        let dropped = bytes.len().min((start - from) as usize);
        Ok((start, Bytes::from(bytes).slice(dropped..)))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn reads_that_run_side_by_side_each_get_their_own_bytes() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(b"aabb").unwrap();
        let log = &KeptFile::open(file.path(), Overflow::Stop).unwrap();
        std::thread::scope(|scope| {
            for (at, own) in [(0, "aa"), (2, "bb")] {
                scope.spawn(move || (0..20_000).for_each(|_| assert_eq!(log.read(at, at + 2).unwrap().1, own)));
            }
        });
    }

    #[test]
    fn a_hole_made_after_the_last_look_is_skipped_and_real_nuls_are_not() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let block = hole::block_size(file.as_file()).unwrap();
        file.write_all(&b"\0x".repeat(block as usize * 2)).unwrap();
        let [first, second] = [(); 2].map(|()| KeptFile::open(file.path(), Overflow::KeepTail).unwrap());
        assert_eq!(first.read(0, 4).unwrap(), (0, Bytes::from("\0x\0x")));

        hole::punch(file.as_file(), 0, 2 * block).unwrap();
        assert_eq!(first.read(5, 2 * block + 4).unwrap(), (2 * block, Bytes::from("\0x\0x")));
        assert_eq!(second.read(5, block).unwrap(), (block, Bytes::new()));
    }
}
