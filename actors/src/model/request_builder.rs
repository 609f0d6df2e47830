//! A method for each field of a [`Request`], so that one can be built in an expression.

use super::{Leftovers, OsText, Overflow, Pty, Request, Restart, Signal, Size, SoftLimit, Stderr, Stdin};

impl From<&str> for Request {
    fn from(line: &str) -> Self {
        Self::shell(line)
    }
}

impl From<String> for Request {
    fn from(line: String) -> Self {
        Self::shell(line)
    }
}

/// Defines methods that set the field of the same name.
macro_rules! setters {
    ($($field:ident: $value:ty,)*) => {$(
        #[doc = concat!("Sets [`", stringify!($field), "`](field@Self::", stringify!($field), ").")]
        #[must_use]
        pub fn $field(mut self, value: $value) -> Self {
            self.$field = value.into();
            self
        }
    )*};
}

/// The same for text, which may be borrowed.
macro_rules! text_setters {
    ($($field:ident: $value:ty,)*) => {$(
        #[doc = concat!("Sets [`", stringify!($field), "`](field@Self::", stringify!($field), ").")]
        #[must_use]
        pub fn $field(mut self, value: impl Into<$value>) -> Self {
            self.$field = Some(value.into());
            self
        }
    )*};
}

impl Request {
    text_setters! {
        session: String,
        name: String,
        description: String,
        cwd: OsText,
        launcher: String,
        pool: String,
        idempotency_key: String,
    }

    setters! {
        umask: u32,
        nice: i32,
        timeout_secs: u64,
        idle_timeout_secs: u64,
        grace_secs: u64,
        stop_signal: Signal,
        max_processes: u32,
        overflow: Overflow,
        stderr: Stderr,
        service: bool,
        stdin: Stdin,
        pty: Pty,
        queue: bool,
        reuse: bool,
        restart: Restart,
        wait_secs: u64,
        until_input: bool,
        survive: bool,
        leftovers: Leftovers,
        notify: bool,
        wake: bool,
        notice_chars: u32,
        heartbeat_secs: u64,
    }

    /// Sets [`memory_bytes`](field@Self::memory_bytes).
    #[must_use]
    pub fn memory_bytes(self, bytes: u64) -> Self {
        Self { memory_bytes: Some(Size(bytes)), ..self }
    }

    /// Sets [`task_bytes`](field@Self::task_bytes).
    #[must_use]
    pub fn task_bytes(self, bytes: u64) -> Self {
        Self { task_bytes: Some(Size(bytes)), ..self }
    }

    /// Adds one of the [`labels`](field@Self::labels).
    #[must_use]
    pub fn label(self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.with(|request| _ = request.labels.insert(key.into(), value.into()))
    }

    /// Adds a variable to [`env`](field@Self::env).
    #[must_use]
    pub fn env(self, name: impl Into<String>, value: impl Into<OsText>) -> Self {
        self.with(|request| _ = request.env.insert(name.into(), value.into()))
    }

    /// Adds one of the [`soft_limits`](field@Self::soft_limits). `None` is no limit.
    #[must_use]
    pub fn soft_limit(self, resource: SoftLimit, limit: Option<u64>) -> Self {
        self.with(|request| _ = request.soft_limits.insert(resource, limit))
    }

    /// Adds a task to [`after`](field@Self::after).
    #[must_use]
    pub fn after(self, task: &str) -> Self {
        self.with(|request| request.after.push(task.to_owned()))
    }

    /// Adds one of the [`locks`](field@Self::locks).
    #[must_use]
    pub fn lock(self, name: impl Into<String>) -> Self {
        self.with(|request| request.locks.push(name.into()))
    }

    /// Adds a pattern to [`watch`](field@Self::watch).
    #[must_use]
    pub fn watch(self, pattern: impl Into<String>) -> Self {
        self.with(|request| request.watch.push(pattern.into()))
    }
}
