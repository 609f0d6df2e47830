use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::fields::{object, present};
use super::{DEFAULT_SESSION, OsText, Overflow, Pty, Restart, Signal, Size, SoftLimit, Stderr, Stdin};

pub const MAX_NOTICE_CHARS: u32 = 50_000;

/// A command to run, and how to run it. A field left at `None` takes its default.
///
/// ```
/// # use taskward_actors::api::Request;
/// let request = Request::shell("make test").name("tests").timeout_secs(600).env("CI", "1");
/// assert_eq!(request.timeout_secs, Some(600));
/// ```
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
    /// The command's nice value, from -20 to 19. Default: the caller's on the Unix socket, else the supervisor's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nice: Option<i32>,
    /// The soft limits of each of its processes, where null is no limit. Default: as for `nice`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub soft_limits: BTreeMap<SoftLimit, Option<u64>>,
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
    /// The signal that a stop sends first. Default: `TERM`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_signal: Option<Signal>,
    /// The most memory that all its processes may use together. Default: the supervisor's `task_memory`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<Size>,
    /// The most processes that it may have at once. Default: the supervisor's `task_processes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(range(min = 1)))]
    pub max_processes: Option<u32>,
    /// The limit of its log, up to the session's `session_bytes`. Default: the session's `task_bytes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_bytes: Option<Size>,
    /// What to do when its log is full. Default: `stop`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overflow: Option<Overflow>,
    /// Where its stderr goes. Default: `merged`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr: Option<Stderr>,
    /// For a server or a watcher: the defaults become the longest timeout, `keep_tail`, and a stdin that stays open.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub service: bool,
    /// Its input. Default: none, or with `pty` an open one.
    #[serde(deserialize_with = "object", skip_serializing_if = "Option::is_none")]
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
    /// Up to 16 names, shared by all sessions. Tasks that name the same one take turns. It implies `queue`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub locks: Vec<String>,
    /// Returns the unfinished task with the same command and folder, of any session, if there is one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reuse: bool,
    /// Runs the command again when it ends. Each attempt has the whole timeout. Default: never.
    #[serde(deserialize_with = "object", skip_serializing_if = "Option::is_none")]
    pub restart: Option<Restart>,
    /// Stay attached this long. A task that ends in that time has its result in the reply, and no notice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_secs: Option<u64>,
    /// Ends the stay of `wait_secs` early if the task waits for input.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub until_input: bool,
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
    /// Raises `task.heartbeat`, with its new output, this often while it runs: at least 60. Default: never.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(range(min = 60)))]
    pub heartbeat_secs: Option<u64>,
    /// Runs it on a worker of this pool of the daemon's fleet. It then always queues, and `cwd` is the worker's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    /// A start that repeats a key in its session returns the first task, and starts nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    /// Only a coordinator sets it, so it is neither sent nor stored here.
    #[serde(skip)]
    pub(crate) parent: Option<super::TaskId>,
    /// The sessions that share the task from its start. Only a restart sets it.
    #[serde(skip)]
    pub(crate) reused_by: Vec<String>,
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

    pub(crate) fn overflow_policy(&self) -> Overflow {
        self.overflow.unwrap_or(if self.service { Overflow::KeepTail } else { Overflow::Stop })
    }

    /// The first field that only a launcher of processes on this machine can honour.
    pub(crate) fn special_wiring(&self) -> Option<&'static str> {
        let separate = self.stderr == Some(Stderr::Separate);
        let fields = [("pty", self.pty.is_some()), ("stdin", self.stdin.is_some()), ("stderr", separate)];
        fields.into_iter().find_map(|(name, asked)| asked.then_some(name)).or_else(|| self.process_control())
    }

    fn process_control(&self) -> Option<&'static str> {
        let fields = [
            ("memory_bytes", self.memory_bytes.is_some()),
            ("max_processes", self.max_processes.is_some()),
            ("stop_signal", self.stop_signal.is_some()),
        ];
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
        fields.into_iter().find_map(|(name, asked)| asked.then_some(name)).or_else(|| self.process_control())
    }
}
