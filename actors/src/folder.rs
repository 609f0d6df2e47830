//! The folder that a supervisor keeps its state in.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use crate::model::{Error, ErrorCode, Result, Stream};

/// The paths within a supervisor's folder.
#[derive(Debug, Clone)]
pub struct Folder(Arc<Path>);

impl Folder {
    pub fn at(root: &Path) -> Self {
        Self(root.into())
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn store(&self) -> PathBuf {
        self.0.join("store.db")
    }

    pub fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    pub fn log(&self, task: &str) -> PathBuf {
        self.log_of(task, Stream::Stdout)
    }

    pub fn log_of(&self, task: &str, stream: Stream) -> PathBuf {
        self.logs().join(match stream {
            Stream::Stdout => format!("{task}.log"),
            Stream::Stderr => format!("{task}.stderr.log"),
        })
    }

    /// The folder of a task that a coordinator runs.
    pub fn files_of(&self, task: &str) -> PathBuf {
        self.logs().join(task)
    }

    pub fn keepers(&self) -> PathBuf {
        self.0.join("keepers")
    }
}

/// The sole right to use a folder. A temporary folder is removed with it.
pub struct FolderLock {
    pub folder: Folder,
    lock: File,
    temporary: Option<TempDir>,
}

impl FolderLock {
    /// Creates and locks `path`, or a temporary folder.
    pub fn acquire(path: Option<&Path>) -> Result<Self> {
        // A static program opens the random source on first use. That must not be when no descriptor is left.
        getrandom::u32()
            .map_err(|error| Error::storage("open the random source", io::Error::other(error.to_string())))?;
        let (root, temporary) = match path {
            Some(path) => (std::path::absolute(path), None),
            None => {
                let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
                let made = tempfile::Builder::new().prefix("taskward-").permissions(private).tempdir();
                let made = made.map_err(|error| Error::storage("create a temporary folder", error))?;
                (std::path::absolute(made.path()), Some(made))
            }
        };
        let folder = Folder::at(&root.map_err(|error| Error::storage("find the folder", error))?);
        let unusable = |error| Error::storage(format_args!("use the folder {}", folder.root().display()), error);
        [folder.logs(), folder.keepers()].iter().try_for_each(|path| create_private_folder(path)).map_err(unusable)?;
        let lock = private_file().open(folder.root().join("lock")).map_err(unusable)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { folder, lock, temporary }),
            Err(TryLockError::WouldBlock) => Err(ErrorCode::Conflict.with(format!(
                "another supervisor is using {}; shut it down, or use another folder",
                folder.root().display()
            ))),
            Err(TryLockError::Error(error)) => Err(unusable(error)),
        }
    }

    pub fn is_lasting(&self) -> bool {
        self.temporary.is_none()
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec shares the lock.
        let _ = self.lock.unlock();
    }
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Options to write a file that only its owner can read, creating it if need be.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true).truncate(false).mode(0o600);
    options
}

/// Removes a file. One that is already gone is no error.
pub fn remove_file(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
