//! Building a request from the flags and the caller's environment.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{OsStringValueParser, TypedValueParser};
use taskward::{Leftovers, OsText, Request, Signal, Size};

use crate::cli::{output, values};
use crate::client::inherit_environment;

#[derive(clap::Args)]
pub struct Flags {
    /// Stay attached for at most this long. A task that ends in that time sends no notice
    #[arg(long, value_name = "DURATION", value_parser = values::seconds)]
    wait_secs: Option<u64>,
    /// Stop staying attached as soon as it waits for input
    #[arg(long, requires = "wait_secs")]
    until_input: bool,
    /// A name to find it by [default: the start of the command]
    #[arg(long)]
    name: Option<String>,
    /// What it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// A label of your own; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    labels: Vec<(String, String)>,
    /// The folder to run in [default: this one]
    #[arg(long, value_name = "FOLDER")]
    cwd: Option<PathBuf>,
    /// A variable to set on top of your environment; may be repeated. With no value, it passes your own value to a pooled task
    #[arg(long, value_name = "NAME[=VALUE]", value_parser = OsStringValueParser::new().try_map(variable))]
    env: Vec<(String, OsText)>,
    /// How long it may run, in seconds or as in 30m [default: the configuration's]
    #[arg(long, value_name = "DURATION", value_parser = values::seconds)]
    timeout: Option<u64>,
    /// The signal that a stop sends first, such as INT [default: TERM]
    #[arg(long, value_name = "SIGNAL")]
    stop_signal: Option<Signal>,
    /// The time between that signal and SIGKILL
    #[arg(long, value_name = "DURATION", value_parser = values::seconds)]
    grace: Option<u64>,
    /// How much it may log before it is stopped, in bytes or as in 32MiB
    #[arg(long, value_name = "SIZE")]
    task_bytes: Option<Size>,
    #[command(flatten)]
    streams: super::streams::Flags,
    #[command(flatten)]
    sharing: super::sharing::Flags,
    /// Be refused, and not queued, when no slot is free
    #[arg(long)]
    no_queue: bool,
    /// Start once this task has succeeded, and be skipped if it does not; by id or name, and may be repeated
    #[arg(long, value_name = "TASK", value_parser = values::task, conflicts_with = "no_queue")]
    after: Vec<String>,
    #[command(flatten)]
    restart: super::restart::Flags,
    /// Run it on a worker of this pool of the fleet. Of your environment it gets only what --env names
    #[arg(long, value_name = "NAME", conflicts_with = "no_queue")]
    pool: Option<String>,
    /// Outlive the daemon (the default, but for the direct launcher)
    #[arg(long, overrides_with = "no_survive")]
    survive: bool,
    /// Be stopped when the daemon ends
    #[arg(long)]
    no_survive: bool,
    /// What becomes of processes that outlive the command: stop (the default), wait or leave
    #[arg(long, value_name = "POLICY", value_parser = values::word::<Leftovers>)]
    leftovers: Option<Leftovers>,
    /// What runs it: keeper (the default), direct or tmux
    #[arg(long, value_name = "NAME")]
    launcher: Option<String>,
    /// Keep its end out of the inbox and the deliveries
    #[arg(long)]
    no_notify: bool,
    /// Keep its notice for the next reader, without waking one that is waiting
    #[arg(long)]
    no_wake: bool,
    /// How many characters of output its notice carries [default: 2000]
    #[arg(long, value_name = "COUNT")]
    notice_chars: Option<u32>,
    /// Be told of lines of output that match, at most once in 10 s; may be repeated
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    watch: Vec<String>,
    /// Be told of its new output this often while it runs, at least 60s apart
    #[arg(long, value_name = "DURATION", value_parser = values::seconds)]
    heartbeat: Option<u64>,
    /// If this session has used the key before, return that task and start nothing
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    /// A shell line, or a program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Flags {
    pub fn into_request(self, session: &str) -> Result<Request> {
        let mut request = match <[OsString; 1]>::try_from(self.command) {
            Ok([line]) => Request::shell(line),
            Err(words) => Request::argv(words),
        };
        request.pool = self.pool;
        inherit_environment(&mut request, self.cwd)?.iter().for_each(output::hint);
        request.env.extend(self.env);
        request.session = Some(session.to_owned());
        request.name = self.name;
        request.description = self.description;
        request.labels = self.labels.into_iter().collect();
        request.timeout_secs = self.timeout;
        request.grace_secs = self.grace;
        request.task_bytes = self.task_bytes;
        request.queue = !self.no_queue;
        request.after = self.after;
        request.restart = self.restart.policy();
        request.wait_secs = self.wait_secs;
        request.survive = (self.survive || self.no_survive).then_some(self.survive);
        request.leftovers = self.leftovers;
        request.launcher = self.launcher;
        request.notify = self.no_notify.then_some(false);
        request.wake = self.no_wake.then_some(false);
        request.notice_chars = self.notice_chars;
        request.watch = self.watch;
        request.heartbeat_secs = self.heartbeat;
        request.until_input = self.until_input;
        request.idempotency_key = self.idempotency_key;
        request.stop_signal = self.stop_signal;
        self.sharing.apply(&mut request);
        self.streams.apply(&mut request)?;
        Ok(request)
    }
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

fn variable(text: OsString) -> Result<(String, OsText), &'static str> {
    let bytes = text.as_bytes();
    let (name, value) = match bytes.iter().position(|&byte| byte == b'=') {
        Some(0) => return Err("write it as NAME=VALUE"),
        Some(equals) => (&bytes[..equals], OsStr::from_bytes(&bytes[equals + 1..]).to_owned()),
        None => (bytes, std::env::var_os(&text).ok_or("you have no such variable; write it as NAME=VALUE")?),
    };
    Ok((str::from_utf8(name).map_err(|_| "the name must be UTF-8")?.to_owned(), value.into()))
}
