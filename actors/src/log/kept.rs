//! Reading a log whose front may be dropped at any moment.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;

use super::tail_file;
use crate::model::Overflow;
use crate::os::hole;

pub struct KeptFile {
    /// The file, and the offset in the output of its first byte.
    current: Mutex<Arc<(File, u64)>>,
    /// `None` for a log that drops nothing.
    dropping: Option<PathBuf>,
    first_offset: AtomicU64,
}

impl KeptFile {
    pub fn open(path: &Path, overflow: Overflow) -> io::Result<Self> {
        if overflow != Overflow::KeepTail {
            return Ok(Self::copied(File::open(path)?, 0));
        }
        let current = Arc::new(tail_file::open(path)?);
        let log = Self { current: current.clone().into(), dropping: Some(path.into()), first_offset: 0.into() };
        log.find_front(&current).map(|()| log)
    }

    /// For a copy of a log, whose front had been dropped up to `first_offset`.
    pub fn copied(file: File, first_offset: u64) -> Self {
        Self { current: Arc::new((file, 0)).into(), dropping: None, first_offset: first_offset.into() }
    }

    /// Moves on to the file that has replaced this one, if any. A log that has been removed stays readable.
    fn current(&self) -> io::Result<Arc<(File, u64)>> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(path) = self.dropping.as_ref().filter(|path| tail_file::base_of(path) > current.1) {
            *current = Arc::new(tail_file::open(path)?);
            self.find_front(&current)?;
        }
        Ok(current.clone())
    }

    fn find_front(&self, (file, base): &(File, u64)) -> io::Result<()> {
        self.first_offset.fetch_max(base + hole::first_data(file)?, Ordering::Relaxed);
        Ok(())
    }

    /// How much had been dropped at the last look.
    pub fn first_offset(&self) -> u64 {
        self.first_offset.load(Ordering::Relaxed)
    }

    pub fn size(&self) -> io::Result<u64> {
        let (file, base) = &*self.current()?;
        Ok(base + file.metadata()?.len())
    }

    /// What is left of the bytes from `start` to `end`, and the offset at which that begins.
    pub fn read(&self, start: u64, end: u64) -> io::Result<(u64, Bytes)> {
        let current = self.current()?;
        let (file, base) = &*current;
        let kept_from = || self.first_offset().min(end).max(start);
        let from = kept_from();
        let (mut bytes, mut filled) = (vec![0; end.saturating_sub(from) as usize], 0);
        // No seek, as a read whose caller has gone may still be running beside this one.
        while filled < bytes.len()
            && let more @ 1.. = file.read_at(&mut bytes[filled..], from - base + filled as u64)?
        {
            filled += more;
        }
        bytes.truncate(filled);
        // A hole reads as NULs, and only a look after the read shows one that was made during it.
        if self.dropping.is_some() && bytes.contains(&0) {
            self.find_front(&current)?;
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
    fn an_open_reader_follows_a_log_that_is_replaced_by_its_tail() {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join("a.log");
        std::fs::write(&path, "0123456789").unwrap();
        let log = KeptFile::open(&path, Overflow::KeepTail).unwrap();
        tail_file::drop_before(&path, 6).unwrap();
        File::options().append(true).open(&path).unwrap().write_all(b"ab").unwrap();
        assert_eq!(log.read(2, 11).unwrap(), (6, Bytes::from("6789a")));
        assert_eq!(log.read(2, 4).unwrap(), (4, Bytes::new()));

        std::fs::remove_file(&path).unwrap();
        assert_eq!((log.size().unwrap(), log.read(8, 12).unwrap().1), (12, Bytes::from("89ab")));
    }

    #[test]
    #[cfg(target_os = "linux")]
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
