//! What makes a request invalid.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{
    Error, Leftovers, Limits, MAX_NOTICE_CHARS, OsText, Pty, Request, Restart, Result, Stderr, check_input,
    check_lock_name, check_range, check_session_name,
};

/// The kernel's limit on one argument or environment entry, less its closing NUL.
const MAX_WORD_BYTES: usize = 128 * 1024 - 1;
/// Each heartbeat can cost an agent a turn.
const MIN_HEARTBEAT_SECS: u64 = 60;
const MAX_AFTER: usize = 1000;
const MAX_LOCKS: usize = 16;
const MAX_LABELS: usize = 64;
const MAX_LABEL_BYTES: usize = 1024;

impl Request {
    /// Checks all that depends neither on the session's state nor on the file system, and makes `cwd` absolute.
    pub(crate) fn checked(mut self, limits: &Limits) -> Result<Self> {
        self.check_command()?;
        self.check_streams()?;
        self.check_locks()?;
        self.check_resources()?;
        self.restart.map_or(Ok(()), Restart::check)?;
        check_session_name(self.session_name())?;
        for (name, value) in &self.env {
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err(Error::invalid(format!(
                    "env: {name:?} is not a valid name; it must not be empty or contain = or NUL"
                )));
            }
            check_word(format_args!("env.{name}"), value, name.len() + 1)?;
        }
        if self.labels.len() > MAX_LABELS || self.labels.iter().any(|(k, v)| k.len() + v.len() > MAX_LABEL_BYTES) {
            return Err(Error::invalid(format!("labels: give at most {MAX_LABELS}, of {MAX_LABEL_BYTES} bytes each")));
        }
        if self.after.len() > MAX_AFTER {
            return Err(Error::invalid(format!("after: give at most {MAX_AFTER} tasks")));
        }
        if self.idempotency_key.as_ref().is_some_and(|key| !(1..=200).contains(&key.len())) {
            return Err(Error::invalid("idempotency_key: must have 1 to 200 bytes"));
        }
        self.timeout_secs.map(|secs| limits.check_timeout(secs)).transpose()?;
        let heartbeat = |secs| check_range("heartbeat_secs", secs, MIN_HEARTBEAT_SECS, Limits::MAX_DURATION.as_secs());
        self.heartbeat_secs.map(heartbeat).transpose()?;
        let bounded = [
            ("grace_secs", self.grace_secs, Limits::MAX_GRACE.as_secs()),
            ("wait_secs", self.wait_secs, Limits::MAX_DURATION.as_secs()),
            ("notice_chars", self.notice_chars.map(u64::from), MAX_NOTICE_CHARS.into()),
            ("umask", self.umask.map(u64::from), 0o777),
        ];
        for (field, value, most) in bounded {
            value.map(|value| check_range(field, value, 0, most)).transpose()?;
        }
        match &self.pool {
            Some(pool) => super::check_name("pool", pool)?,
            None => self.cwd = Some(absolute_folder(self.cwd.as_ref())?.into()),
        }
        Ok(self)
    }

    /// Also sorts them, and drops repeats.
    fn check_locks(&mut self) -> Result<()> {
        if self.locks.len() > MAX_LOCKS {
            return Err(Error::invalid(format!("locks: give at most {MAX_LOCKS}")));
        }
        self.locks.iter().try_for_each(|name| check_lock_name(name))?;
        if !self.locks.is_empty() && self.leftovers == Some(Leftovers::Leave) {
            let why = "a lock is held until all of the task's processes are gone, so `leftovers` cannot be `leave`";
            return Err(Error::invalid(format!("locks: {why}; use `wait` or `stop`")));
        }
        self.locks.sort_unstable();
        self.locks.dedup();
        Ok(())
    }

    fn check_resources(&self) -> Result<()> {
        self.memory_bytes.map(|size| check_range("memory_bytes", size.0, Limits::MIN_MEMORY.0, 1 << 60)).transpose()?;
        self.max_processes.map(|count| check_range("max_processes", count.into(), 1, u32::MAX.into())).transpose()?;
        match self.nice.filter(|nice| !(-20..=19).contains(nice)) {
            Some(nice) => Err(Error::invalid(format!("nice: must be a whole number from -20 to 19, not {nice}"))),
            None => Ok(()),
        }
    }

    fn check_streams(&self) -> Result<()> {
        if self.pty.is_some() && self.stderr == Some(Stderr::Separate) {
            return Err(Error::invalid(
                "stderr: a terminal has one output, so it cannot be separate; leave out one of `stderr` and `pty`",
            ));
        }
        self.pty.map_or(Ok(()), Pty::check).map_err(|error| Error::invalid(format!("pty.{error}")))?;
        self.stdin.iter().flat_map(|stdin| &stdin.text).try_for_each(|text| check_input("stdin.text", text))?;
        let idle = |secs| check_range("idle_timeout_secs", secs, 1, Limits::MAX_DURATION.as_secs()).map(drop);
        self.idle_timeout_secs.map_or(Ok(()), idle)
    }

    fn check_command(&self) -> Result<()> {
        let (field, words) = match (&self.command, &self.argv) {
            (Some(line), None) => ("command", std::slice::from_ref(line)),
            (None, Some(words)) => ("argv", words.as_slice()),
            (None, None) => return Err(Error::invalid("give `command` (a shell line) or `argv` (a list of words)")),
            (Some(_), Some(_)) => return Err(Error::invalid("give either `command` or `argv`, not both")),
        };
        if words.first().is_none_or(|first| first.lossy().trim().is_empty()) {
            return Err(Error::invalid(format!("{field}: is blank; give something to run")));
        }
        words.iter().try_for_each(|word| check_word(field, word, 0))
    }
}

fn check_word(field: impl std::fmt::Display, word: &OsText, prefix_bytes: usize) -> Result<()> {
    let bytes = word.as_os_str().as_bytes();
    if bytes.contains(&0) {
        return Err(Error::invalid(format!("{field}: holds a NUL, which cannot be passed to a program; remove it")));
    }
    if prefix_bytes + bytes.len() > MAX_WORD_BYTES {
        return Err(Error::invalid(format!("{field}: is past the kernel's limit of 128 KiB; put the text in a file")));
    }
    Ok(())
}

fn absolute_folder(cwd: Option<&OsText>) -> Result<PathBuf> {
    cwd.map(|cwd| check_word("cwd", cwd, 0)).transpose()?;
    let given = cwd.map_or(Path::new("."), |cwd| cwd.as_os_str().as_ref());
    let folder = std::path::absolute(given).map_err(|error| Error::bad_folder(given, error))?;
    Ok(folder.components().collect())
}

impl Error {
    pub(crate) fn bad_folder(cwd: &Path, why: impl std::fmt::Display) -> Self {
        Self::invalid(format!("cwd: cannot run in {cwd:?}: {why}; give a folder that exists"))
    }
}
