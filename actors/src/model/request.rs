use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize};

use super::{
    DEFAULT_SESSION, Error, Limits, OsText, Overflow, Pty, Restart, Result, Size, Stderr, Stdin, check_input,
    check_range, check_session_name,
};

pub const MAX_NOTICE_CHARS: u32 = 50_000;
/// The kernel's limit on one argument or environment entry, less its closing NUL.
const MAX_WORD_BYTES: usize = 128 * 1024 - 1;
const MAX_AFTER: usize = 1000;
const MAX_LABELS: usize = 64;
const MAX_LABEL_BYTES: usize = 1024;

/// A command to run, and the terms to run it on. A field left at `None` takes its default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Request {
    /// A shell line, for bash or else sh. Give this or `argv`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<OsText>,
    /// A program and its arguments, run with no shell. Give this or `command`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub argv: Option<Vec<OsText>>,
    /// The session that owns the task. Default: `default`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// A name to find it by. Default: the start of the command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// What it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Up to 64 labels of the caller's own, of 1 KiB each.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// The folder to run in. Default: the supervisor's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<OsText>,
    /// Variables to set on top of the base environment. They are never shown.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, OsText>,
    /// The command's file mode mask, as a number. Default: the supervisor's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub umask: Option<u32>,
    /// How long it may run, from its start. Default: the supervisor's `timeout`.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "u64", range(min = 1)))]
    pub timeout_secs: Option<u64>,
    /// How long it may go without output before it is stopped, as `timed_out`. Default: no limit.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "u64", range(min = 1)))]
    pub idle_timeout_secs: Option<u64>,
    /// The time between SIGTERM and SIGKILL, up to an hour. Default: the supervisor's `grace`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_secs: Option<u64>,
    /// The limit of its log, up to the session's `session_bytes`. Default: the session's `task_bytes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_bytes: Option<Size>,
    /// What to do when its log is full. Default: `stop`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overflow: Option<Overflow>,
    /// Where its stderr goes. Default: `merged`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr: Option<Stderr>,
    /// For a server or a watcher: the defaults become the longest timeout, and `keep_tail`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub service: bool,
    /// Its input. Default: none, or with `pty` an open one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin: Option<Stdin>,
    /// Runs it on a terminal. In JSON: true, or the terminal's size.
    #[serde(deserialize_with = "Pty::switch_or_size", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(schema_with = "Pty::switch_or_size_schema"))]
    pub pty: Option<Pty>,
    /// With no free slot: wait for one if true, else be refused.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub queue: bool,
    /// Up to 1,000 tasks that must succeed first, each by id, prefix or name in the session. If one ends otherwise,
    /// this one is `skipped`. It implies `queue`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    /// Runs the command again when it ends. Each attempt has the whole timeout. Default: never.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart: Option<Restart>,
    /// Stay attached this long. A task that ends in that time has its result in the reply, and no notice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_secs: Option<u64>,
    /// Whether it outlives the supervisor. Default: true wherever that is possible.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub survive: Option<bool>,
    /// What to do with processes that outlive the command. Default: `stop`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leftovers: Option<Leftovers>,
    /// `direct`, `keeper`, `tmux` or a host's own. Default: `keeper` where there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launcher: Option<String>,
    /// False keeps the task out of the inbox and the push deliveries. Default: true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notify: Option<bool>,
    /// False keeps its notice for the next turn, so that it wakes no waiting reader. Default: true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wake: Option<bool>,
    /// How many characters of output its notice carries, up to 50,000. Default: 2,000.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice_chars: Option<u32>,
    /// Up to 16 regular expressions. Lines of output that match one raise `task.matched`, at most once in 10 s.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub watch: Vec<String>,
    /// A start that repeats a key in its session returns the first task, and starts nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    /// Only a coordinator sets it, so it is neither sent nor stored here.
    #[serde(skip)]
    pub(crate) parent: Option<super::TaskId>,
}

/// What to do when the command has exited and other processes of the task remain.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Leftovers {
    /// Give them half a second, then stop them. The status is the command's own.
    #[default]
    Stop,
    /// Keep the task running until they have all gone.
    Wait,
    /// Let them go. Their later output is discarded.
    Leave,
}

/// Reads a field that may be absent, where `null` is not the same as absent.
pub fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl Request {
    /// Runs a shell line.
    pub fn shell(line: impl Into<OsText>) -> Self {
        Self { command: Some(line.into()), ..Self::default() }
    }

    /// Runs a program with its arguments, and no shell.
    pub fn argv<T: Into<OsText>>(words: impl IntoIterator<Item = T>) -> Self {
        Self { argv: Some(words.into_iter().map(Into::into).collect()), ..Self::default() }
    }

    /// Sets further fields within an expression.
    ///
    /// ```
    /// # use taskward_actors::api::Request;
    /// let request = Request::shell("make").with(|r| r.timeout_secs = Some(600));
    /// assert_eq!(request.timeout_secs, Some(600));
    /// ```
    #[must_use]
    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub(crate) fn session_name(&self) -> &str {
        self.session.as_deref().unwrap_or(DEFAULT_SESSION)
    }

    /// The folder to run in, once [`Self::checked`] has filled it in.
    pub(crate) fn folder(&self) -> PathBuf {
        self.cwd.as_ref().map(|cwd| cwd.as_os_str().into()).unwrap_or_default()
    }

    /// The command as one line, for people.
    pub(crate) fn command_line(&self) -> String {
        let quoted = |word: &OsText| shlex::try_quote(&word.lossy()).map(String::from).unwrap_or_default();
        match &self.command {
            Some(line) => line.lossy().into_owned(),
            None => self.argv.iter().flatten().map(quoted).collect::<Vec<_>>().join(" "),
        }
    }

    /// Checks all that does not depend on the session's state, and makes `cwd` absolute.
    pub(crate) fn checked(mut self, limits: &Limits) -> Result<Self> {
        self.check_command()?;
        self.check_streams()?;
        self.restart.map_or(Ok(()), Restart::check)?;
        check_session_name(self.session_name())?;
        for (name, value) in &self.env {
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err(Error::invalid(format!("env: {name:?} is no name; it must not be empty or hold = or NUL")));
            }
            check_word(&format!("env.{name}"), value, name.len() + 1)?;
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
        let bounded = [
            ("grace_secs", self.grace_secs, Limits::MAX_GRACE.as_secs()),
            ("wait_secs", self.wait_secs, Limits::MAX_DURATION.as_secs()),
            ("notice_chars", self.notice_chars.map(u64::from), MAX_NOTICE_CHARS.into()),
            ("umask", self.umask.map(u64::from), 0o777),
        ];
        for (field, value, most) in bounded {
            value.map(|value| check_range(field, value, 0, most)).transpose()?;
        }
        self.cwd = Some(existing_folder(self.cwd.as_ref())?.into());
        Ok(self)
    }

    pub(crate) fn overflow_policy(&self) -> Overflow {
        self.overflow.unwrap_or(if self.service { Overflow::KeepTail } else { Overflow::Stop })
    }

    /// The first field that asks for more than no input and one output.
    pub(crate) fn special_wiring(&self) -> Option<&'static str> {
        let separate = self.stderr == Some(Stderr::Separate);
        let fields = [("pty", self.pty.is_some()), ("stdin", self.stdin.is_some()), ("stderr", separate)];
        fields.into_iter().find_map(|(name, asked)| asked.then_some(name))
    }

    /// The first field that means nothing to a task with no process.
    pub(crate) fn needs_process(&self) -> Option<&'static str> {
        let stays_open = self.stdin.as_ref().is_some_and(|stdin| stdin.keep_open);
        let separate = self.stderr == Some(Stderr::Separate);
        let fields = [
            ("pty", self.pty.is_some()),
            ("stdin.keep_open", stays_open),
            ("stderr", separate),
            ("restart", self.restart.is_some()),
        ];
        fields.into_iter().find_map(|(name, asked)| asked.then_some(name))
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

fn check_word(field: &str, word: &OsText, prefix_bytes: usize) -> Result<()> {
    let bytes = word.as_os_str().as_bytes();
    if bytes.contains(&0) {
        return Err(Error::invalid(format!("{field}: holds a NUL, which cannot be passed to a program; remove it")));
    }
    if prefix_bytes + bytes.len() > MAX_WORD_BYTES {
        return Err(Error::invalid(format!("{field}: is past the kernel's limit of 128 KiB; put the text in a file")));
    }
    Ok(())
}

fn existing_folder(cwd: Option<&OsText>) -> Result<PathBuf> {
    cwd.map(|cwd| check_word("cwd", cwd, 0)).transpose()?;
    let given = cwd.map_or(Path::new("."), |cwd| cwd.as_os_str().as_ref());
    let refuse =
        |why: String| Error::invalid(format!("cwd: cannot run in {given:?}: {why}; give a folder that exists"));
    let folder = std::path::absolute(given).map_err(|error| refuse(error.to_string()))?;
    match folder.metadata() {
        Ok(found) if found.is_dir() => Ok(folder.components().collect()),
        Ok(_) => Err(refuse("it is not a folder".into())),
        Err(error) => Err(refuse(error.to_string())),
    }
}
