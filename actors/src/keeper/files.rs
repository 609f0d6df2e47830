//! The three files by which a later supervisor learns what became of a keeper.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::protocol::{self, State};
use crate::folder::{Folder, private_file, remove_file};
use crate::life::process::Facts;
use crate::model::{ProcessIdentity, random_token};
use crate::os;

#[derive(Clone)]
pub struct Files {
    /// Answers while the keeper lives.
    pub socket: PathBuf,
    /// Made before the command is spawned, so that no command is ever started twice.
    pub mark: PathBuf,
    /// The result, if no supervisor was there to store it.
    exit_record: PathBuf,
}

impl Files {
    pub fn of(folder: &Folder, task: &str) -> Self {
        let path = |kind: &str| folder.keepers().join(format!("{task}.{kind}"));
        Self { socket: path("sock"), mark: path("run"), exit_record: path("exit") }
    }

    pub fn listen(&self) -> io::Result<UnixListener> {
        remove_file(&self.socket)?;
        os::socket::listen(&self.socket)
    }

    /// Takes this task's names from the socket and the mark, which live on under those of `spare`, or under new ones.
    ///
    /// Linking costs less than making files, and far less on ext4 with no journal, where each new file waits for a
    /// look at all that were removed lately.
    pub fn set_aside(&self, spare: Option<SpareFiles>) -> io::Result<SpareFiles> {
        let spare = spare.map_or_else(|| self.link_to_spare(), Ok)?;
        fs::remove_file(&self.socket)?;
        fs::remove_file(&self.mark).map(|()| spare)
    }

    fn link_to_spare(&self) -> io::Result<SpareFiles> {
        let name = format!("spare-{}", random_token());
        let aside = |path: &PathBuf| path.with_file_name(&name).with_extension(path.extension().unwrap_or_default());
        let spare = SpareFiles { socket: aside(&self.socket), mark: aside(&self.mark) };
        fs::hard_link(&self.socket, &spare.socket)?;
        fs::hard_link(&self.mark, &spare.mark).map(|()| spare)
    }

    /// Fails if a keeper has been here before. It names the keeper, so that one which its command pauses can be woken.
    pub fn create_mark(&self, identity: &ProcessIdentity, spare: Option<&Path>) -> io::Result<File> {
        let state = State {
            version: protocol::VERSION,
            facts: Facts::default(),
            identity: identity.clone(),
            running_for: Duration::ZERO,
            has_line: false,
        };
        let line = protocol::encode(&state);
        let Some(spare) = spare else {
            let mut mark = private_file().create_new(true).open(&self.mark)?;
            return mark.write_all(&line).map(|()| mark);
        };
        let mark = overwrite(spare, line)?;
        fs::hard_link(spare, &self.mark).map(|()| mark)
    }

    /// What the mark says of the task's processes, if it can be read.
    pub fn identity(&self) -> Option<ProcessIdentity> {
        Some(self.read_mark().ok()???.identity)
    }

    /// Writes into the mark, whose block is allocated already, so that this works on a full disk.
    pub fn write_exit_record(&self, state: &State) -> io::Result<()> {
        overwrite(&self.mark, protocol::encode(state))?.sync_data()?;
        fs::rename(&self.mark, &self.exit_record)
    }

    pub fn read_mark(&self) -> io::Result<Option<Option<State>>> {
        read(&self.mark)
    }

    pub fn read_exit_record(&self) -> io::Result<Option<Option<State>>> {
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

/// The names that a keeper's socket and mark keep from task to task. They are removed when this is dropped.
pub struct SpareFiles {
    pub socket: PathBuf,
    pub mark: PathBuf,
}

impl Drop for SpareFiles {
    fn drop(&mut self) {
        let _ = (fs::remove_file(&self.socket), fs::remove_file(&self.mark));
    }
}

/// Blanks out the rest, so that one write leaves the file whole.
fn overwrite(path: &Path, mut line: Vec<u8>) -> io::Result<File> {
    let mut file = private_file().open(path)?;
    line.resize(line.len().max(file.metadata()?.len() as usize), b' ');
    file.write_all(&line).map(|()| file)
}

/// `None` if there is no such file, and `Some(None)` if it holds no whole state.
fn read(path: &Path) -> io::Result<Option<Option<State>>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(serde_json::from_slice(&bytes).ok())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_that_is_made_of_a_longer_one_is_whole_and_the_last_task_has_no_name_for_it() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Folder::at(scratch.path());
        fs::create_dir(folder.keepers()).unwrap();
        let (last, next) = (Files::of(&folder, "last"), Files::of(&folder, "next"));
        let _listener = last.listen().unwrap();
        fs::write(&last.mark, "x".repeat(2000)).unwrap();

        let spare = last.set_aside(None).unwrap();
        next.create_mark(&ProcessIdentity::default(), Some(&spare.mark)).unwrap();
        assert_eq!(next.identity(), Some(ProcessIdentity::default()));
        assert!(!last.mark.exists() && !last.socket.exists());
        assert!(next.create_mark(&ProcessIdentity::default(), Some(&spare.mark)).is_err(), "no task is launched twice");
    }
}
