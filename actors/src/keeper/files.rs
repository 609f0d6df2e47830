//! The three files by which a later supervisor learns what became of a keeper.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use super::protocol::{self, KeeperState};
use crate::folder::{Folder, private_file, remove_file};
use crate::model::ProcessIdentity;
use crate::{json_lines, os};

#[derive(Clone)]
pub struct KeeperFiles {
    /// Answers while the keeper lives.
    pub socket: PathBuf,
    /// Made before the command is spawned, so that no command is ever started twice.
    mark: PathBuf,
    /// The result, if no supervisor was there to store it.
    exit_record: PathBuf,
}

impl KeeperFiles {
    pub fn of(folder: &Folder, task: &str) -> Self {
        let path = |kind: &str| folder.keepers().join(format!("{task}.{kind}"));
        Self { socket: path("sock"), mark: path("run"), exit_record: path("exit") }
    }

    /// Binds the socket. Also returns its file's inode, which no other file can get while the listener is open.
    pub fn listen(&self) -> io::Result<(UnixListener, u64)> {
        remove_file(&self.socket)?;
        Ok((os::socket::listen(&self.socket)?, self.socket.metadata()?.ino()))
    }

    /// Creates the mark, which entitles a keeper to start the command. It names the keeper, so that a supervisor can
    /// resume one that its command has paused.
    ///
    /// This makes the mark and then looks for the socket. [`Self::revoke_launch`] removes the socket and then looks for
    /// the mark. So they never both succeed.
    pub fn claim_launch(&self, identity: &ProcessIdentity, socket_inode: u64) -> io::Result<File> {
        let check_socket = || match self.socket.metadata() {
            Ok(socket) if socket.ino() == socket_inode => Ok(()),
            _ => Err(io::Error::other("its launch was revoked")),
        };
        // Also beforehand, so that a keeper that comes too late stays out of the way of the task's next one.
        check_socket()?;
        let mut mark = private_file().create_new(true).open(&self.mark)?;
        check_socket().inspect_err(|_| drop(fs::remove_file(&self.mark)))?;
        let state = KeeperState { version: protocol::VERSION, identity: identity.clone(), ..KeeperState::default() };
        mark.write_all(&json_lines::encode(&state)).map(|()| mark)
    }

    /// Returns true if no keeper has claimed the launch, and none can from now on.
    pub fn revoke_launch(&self) -> bool {
        // The mark first, as it turns into the exit record.
        let is_unclaimed = || [&self.mark, &self.exit_record].iter().all(|path| matches!(path.try_exists(), Ok(false)));
        is_unclaimed() && remove_file(&self.socket).is_ok() && is_unclaimed()
    }

    /// What the mark says of the task's processes, if it can be read.
    pub fn identity(&self) -> Option<ProcessIdentity> {
        Some(self.read_mark().ok()???.identity)
    }

    /// Writes into the mark, whose block is allocated already, so that this works on a full disk.
    pub fn write_exit_record(&self, state: &KeeperState) -> io::Result<()> {
        let (mut mark, mut line) = (private_file().open(&self.mark)?, json_lines::encode(state));
        // Blanks out the rest, so that one write leaves the file whole.
        line.resize(line.len().max(mark.metadata()?.len() as usize), b' ');
        mark.write_all(&line).and_then(|()| mark.sync_data())?;
        fs::rename(&self.mark, &self.exit_record)
    }

    pub fn has_exit_record(&self) -> bool {
        self.exit_record.exists()
    }

    pub fn read_mark(&self) -> io::Result<Option<Option<KeeperState>>> {
        read(&self.mark)
    }

    pub fn read_exit_record(&self) -> io::Result<Option<Option<KeeperState>>> {
        read(&self.exit_record)
    }

    /// For a task whose result is stored. What cannot be removed now goes at the next start.
    pub fn remove(&self) {
        for path in [&self.socket, &self.mark, &self.exit_record] {
            let _ = fs::remove_file(path);
        }
    }

    /// Removes the files of every task but those that `is_unfinished`.
    pub fn remove_stale(folder: &Folder, is_unfinished: impl Fn(&str) -> bool) -> io::Result<()> {
        for file in fs::read_dir(folder.keepers())? {
            let path = file?.path();
            if path.file_stem().and_then(|stem| stem.to_str()).is_some_and(|task| !is_unfinished(task)) {
                remove_file(&path)?;
            }
        }
        Ok(())
    }
}

/// `None` if there is no such file, and `Some(None)` if it holds no whole state.
fn read(path: &Path) -> io::Result<Option<Option<KeeperState>>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(serde_json::from_slice(&bytes).ok())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    fn files_in(scratch: &Path) -> KeeperFiles {
        let folder = Folder::at(scratch);
        fs::create_dir(folder.keepers()).unwrap();
        KeeperFiles::of(&folder, "task")
    }

    #[test]
    fn a_revoked_launch_cannot_be_claimed_even_when_the_task_is_launched_anew() {
        let scratch = tempfile::tempdir().unwrap();
        let (files, identity) = (files_in(scratch.path()), ProcessIdentity::default());
        let (_first, first_inode) = files.listen().unwrap();
        assert!(files.revoke_launch());
        assert!(files.claim_launch(&identity, first_inode).is_err());

        let (_second, second_inode) = files.listen().unwrap();
        assert!(files.claim_launch(&identity, first_inode).is_err());
        files.claim_launch(&identity, second_inode).unwrap();
        assert!(files.claim_launch(&identity, second_inode).is_err(), "no task is launched twice");
        assert!(!files.revoke_launch() && files.socket.exists());
        files.write_exit_record(&KeeperState::default()).unwrap();
        assert!(!files.revoke_launch());
    }

    #[test]
    fn a_claim_and_a_revocation_that_race_never_both_succeed() {
        let scratch = tempfile::tempdir().unwrap();
        let (files, start) = (files_in(scratch.path()), Barrier::new(2));
        for _ in 0..500 {
            let (_listener, inode) = files.listen().unwrap();
            std::thread::scope(|scope| {
                let claimed = scope.spawn(|| {
                    start.wait();
                    files.claim_launch(&ProcessIdentity::default(), inode).is_ok()
                });
                start.wait();
                let revoked = files.revoke_launch();
                assert!(!(claimed.join().unwrap() && revoked));
            });
            files.remove();
        }
    }
}
