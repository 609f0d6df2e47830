//! The files that the hooks keep for a conversation: its link, the state of its turn, and its waker's lock.

use std::fs::{self, File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use taskward_actors::folder::{create_private_folder, private_file};
use taskward_actors::os::pipe;
use taskward_actors::os::process::{self, Entry};
use taskward_actors::shared::{ProcessId, TASK_ID_VARIABLE};
use tempfile::NamedTempFile;

use super::Host;
use crate::conversation::{self, Conversation, Link, NoticeTiming, Subagents};
use crate::home::Home;

const SHELLS: [&str; 10] = ["sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "csh", "tcsh", "nu"];

/// One conversation within one process of a host. Its files are named `PID-START-CONVERSATION.*`.
pub struct ConversationFiles {
    pub host: ProcessId,
    folder: PathBuf,
    stem: String,
}

impl ConversationFiles {
    pub fn find(home: &Home, session: &str) -> Result<Self> {
        let host = conversation::ancestors().find(|entry| !is_wrapper_shell(entry));
        Ok(Self::of(home, host.context("cannot find the host's process")?.id, session))
    }

    pub fn of(home: &Home, host: ProcessId, session: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        session.hash(&mut hasher);
        let stem = format!("{}-{}-{:x}", host.pid, host.start_ticks, hasher.finish());
        Self { host, folder: home.conversations(), stem }
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.folder.join(&self.stem).with_extension(extension)
    }

    /// Records that the host is in this conversation now.
    pub fn link(&self, session: &str, timing: NoticeTiming, kind: Host) -> Result<()> {
        ensure_host_listens()?;
        if !self.is_linked() {
            let is_replaced = |host, stem: &str| host == self.host && stem != self.stem && !kind.shares_its_process();
            self.remove_stale_and(is_replaced);
        }
        let (boot, task) = (process::boot_id().to_owned(), std::env::var(TASK_ID_VARIABLE).ok());
        let conversation = Conversation { session: session.to_owned(), timing, subagents: self.subagents() };
        let link = serde_json::to_vec(&Link { conversation, host: self.host, boot, task, seen: SystemTime::now() })?;
        self.write("json", &link)
            .with_context(|| format!("cannot write in {}; check TASKWARD_HOME", self.folder.display()))
    }

    fn write(&self, extension: &str, content: &[u8]) -> io::Result<()> {
        create_private_folder(&self.folder)?;
        let mut file = NamedTempFile::with_prefix_in(format!("{}.", self.stem), &self.folder)?;
        file.write_all(content)?;
        Ok(file.persist(self.file(extension)).map(drop)?)
    }

    fn remove(&self, extension: &str) {
        let _ = fs::remove_file(self.file(extension));
    }

    /// What the link promises, if there is one.
    pub fn timing(&self) -> Option<NoticeTiming> {
        Some(Link::read(&self.file("json"))?.conversation.timing)
    }

    pub fn subagents(&self) -> Subagents {
        Subagents::beside(&self.file("json"))
    }

    pub fn is_linked(&self) -> bool {
        self.file("json").exists()
    }

    pub fn unlink(&self) {
        self.remove_stale_and(|_, stem| stem == self.stem);
        // Fails unless it is empty. With no folder, a command's search for links is one system call.
        let _ = fs::remove_dir(&self.folder);
    }

    fn remove_stale_and(&self, also: impl Fn(ProcessId, &str) -> bool) {
        for path in fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|file| file.path()) {
            if owner(&path).is_some_and(|(host, stem)| also(host, stem) || is_gone(host)) {
                let _ = fs::remove_file(path);
            }
        }
    }

    pub fn begin_turn(&self) -> Result<()> {
        self.remove("continued");
        let begun = private_file().open(self.file("turn")).and_then(|file| file.set_modified(SystemTime::now()));
        begun.context("cannot record the turn's start")
    }

    /// How long the turn took. Zero if its start was not seen.
    pub fn end_turn(&self) -> Duration {
        let began = fs::metadata(self.file("turn")).and_then(|file| file.modified());
        self.remove("turn");
        self.remove("continued");
        began.ok().and_then(|began| began.elapsed().ok()).unwrap_or_default()
    }

    /// Also after a turn that was interrupted, as no hook tells of that.
    pub fn is_in_turn(&self) -> bool {
        self.file("turn").exists()
    }

    pub fn record_continuation(&self, text: &str) -> io::Result<()> {
        self.write("continued", text.as_bytes())
    }

    /// The text with which this turn was carried on, if it was.
    pub fn continuation(&self) -> Option<String> {
        fs::read_to_string(self.file("continued")).ok()
    }

    /// How many turns in a row a hook has begun, since the last tool call. It is the length of a file.
    pub fn wakes(&self) -> u64 {
        fs::metadata(self.file("wakes")).map_or(0, |file| file.len())
    }

    pub fn count_wake(&self) -> io::Result<()> {
        create_private_folder(&self.folder)?;
        private_file().append(true).open(self.file("wakes"))?.write_all(b".")
    }

    pub fn reset_wakes(&self) {
        self.remove("wakes");
    }

    /// Keeps a record of notices that the agent may not have received, in place of any earlier one.
    pub fn keep_unconfirmed(&self, record: &[u8]) -> io::Result<()> {
        self.write("unconfirmed", record)
    }

    pub fn unconfirmed(&self) -> Option<Vec<u8>> {
        fs::read(self.file("unconfirmed")).ok()
    }

    pub fn forget_unconfirmed(&self) {
        self.remove("unconfirmed");
    }

    /// The sole right to wake this conversation, unless another process has it.
    pub fn lock_waker(&self) -> io::Result<Option<File>> {
        create_private_folder(&self.folder)?;
        let file = private_file().open(self.file("waker"))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

/// Whether any host is in a conversation of this session.
pub fn is_held(home: &Home, session: &str) -> bool {
    conversation::links(home).any(|link| link.conversation.session == session && !is_gone(link.host))
}

/// A shell that was started to run one line. A shell that someone types into is a host of its own.
fn is_wrapper_shell(entry: &Entry) -> bool {
    let runs_a_line = |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    SHELLS.contains(&entry.program.as_str()) && process::arguments(entry.id.pid).iter().skip(1).any(runs_a_line)
}

/// An orphan's new parent is also an ancestor of unrelated processes, and must not be linked. A host that has died has closed its
/// end of stdout before its children are orphans.
fn ensure_host_listens() -> Result<()> {
    ensure!(!pipe::is_broken(io::stdout().as_fd()), "the host has gone");
    Ok(())
}

fn owner(path: &Path) -> Option<(ProcessId, &str)> {
    let stem = path.file_stem()?.to_str()?;
    let mut parts = stem.split('-');
    Some((ProcessId { pid: parts.next()?.parse().ok()?, start_ticks: parts.next()?.parse().ok()? }, stem))
}

fn is_gone(host: ProcessId) -> bool {
    process::look_up(host.pid).is_ok_and(|entry| !entry.is_some_and(|entry| entry.id == host && entry.alive))
}
