//! Building a request from the flags and the caller's environment.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{OsStringValueParser, TypedValueParser};
use taskward::{Leftovers, OsText, Request, Signal, Size};

use super::heading;
use crate::cli::{output, values};
use crate::client::inherit_environment;

#[derive(clap::Args)]
pub struct Flags {
    /// Wait at most this long. If the task ends in time, print its result, exit as
    /// `taskward wait` would, and send no notice. If not, leave it running and exit 0, or 75 with
    /// --wait
    #[arg(long, value_name = "DURATION", value_parser = values::seconds)]
    #[arg(help_heading = heading::WAITING, verbatim_doc_comment)]
    wait_secs: Option<u64>,
    /// Stop waiting as soon as the task asks for input. Needs --wait-secs
    #[arg(long, requires = "wait_secs", help_heading = heading::WAITING)]
    until_input: bool,
    /// A name that other commands accept in place of the id [default: the start of the command]
    #[arg(long, help_heading = heading::NAMING)]
    name: Option<String>,
    /// A note on what the task is for
    #[arg(long, value_name = "TEXT", help_heading = heading::NAMING)]
    description: Option<String>,
    /// A label, which `taskward list --label` can filter by. May be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label, help_heading = heading::NAMING)]
    labels: Vec<(String, String)>,
    /// The folder to run in [default: the current folder]
    #[arg(long, value_name = "FOLDER", help_heading = heading::PLACE)]
    cwd: Option<PathBuf>,
    /// Set an environment variable. The task inherits your environment, except with --pool, where
    /// `--env NAME` passes on your own value of NAME. May be repeated
    #[arg(long, value_name = "NAME[=VALUE]", value_parser = OsStringValueParser::new().try_map(variable))]
    #[arg(help_heading = heading::PLACE, verbatim_doc_comment)]
    env: Vec<(String, OsText)>,
    /// Run the task on a machine in this pool of the fleet. The folder must exist there, and of
    /// your variables only those in --env are sent. Not with --no-queue
    #[arg(long, value_name = "NAME", conflicts_with = "no_queue")]
    #[arg(help_heading = heading::PLACE, verbatim_doc_comment)]
    pool: Option<String>,
    /// How to run the command: `keeper`, under a helper process that outlives the daemon; `tmux`,
    /// the same with its output in a tmux window; or `direct`, as a child of the daemon that ends
    /// with it [default: keeper]
    #[arg(long, value_name = "NAME", help_heading = heading::PLACE, verbatim_doc_comment)]
    launcher: Option<String>,
    /// Stop the task after it has run this long. Time in the queue does not count
    /// [default: limits.timeout, or 30m]
    #[arg(long, value_name = "DURATION", value_parser = values::seconds)]
    #[arg(help_heading = heading::LIMITS, verbatim_doc_comment)]
    timeout: Option<u64>,
    /// The size limit of the task's log. See --overflow
    /// [default: the session's limit, else limits.task_bytes, or 32MiB]
    #[arg(long, value_name = "SIZE", help_heading = heading::LIMITS, verbatim_doc_comment)]
    task_bytes: Option<Size>,
    /// Start only after this task (an id or a name) has succeeded. If it does not succeed, the
    /// new task is skipped. May be repeated. Not with --no-queue
    #[arg(long, value_name = "TASK", value_parser = values::task, conflicts_with = "no_queue")]
    #[arg(help_heading = heading::STARTING, verbatim_doc_comment)]
    after: Vec<String>,
    /// Fail at once if too many tasks are running. By default the task waits in the queue
    #[arg(long, help_heading = heading::STARTING)]
    no_queue: bool,
    #[command(flatten)]
    sharing: super::sharing::Flags,
    /// Make this call safe to repeat: if this session has already started a task with this key,
    /// return that task and start nothing
    #[arg(long, value_name = "KEY", help_heading = heading::STARTING, verbatim_doc_comment)]
    idempotency_key: Option<String>,
    #[command(flatten)]
    streams: super::streams::Flags,
    #[command(flatten)]
    restart: super::restart::Flags,
    /// The signal that asks the task to stop, such as INT [default: TERM]
    #[arg(long, value_name = "SIGNAL", help_heading = heading::STOPPING)]
    stop_signal: Option<Signal>,
    /// How long to wait after the stop signal before sending SIGKILL, up to 1h
    /// [default: limits.grace, or 3s]
    #[arg(long, value_name = "DURATION", value_parser = values::seconds)]
    #[arg(help_heading = heading::STOPPING, verbatim_doc_comment)]
    grace: Option<u64>,
    /// What to do with processes that are still running when the command exits: `stop` them,
    /// `wait` for them, or `leave` them running unsupervised [default: stop]
    #[arg(long, value_name = "POLICY", value_parser = values::word::<Leftovers>)]
    #[arg(help_heading = heading::STOPPING, verbatim_doc_comment)]
    leftovers: Option<Leftovers>,
    /// Keep the task running if the daemon exits or crashes. This is the default. Not with
    /// `--launcher direct`
    #[arg(long, overrides_with = "no_survive", help_heading = heading::STOPPING, verbatim_doc_comment)]
    survive: bool,
    /// Stop the task if the daemon exits or crashes
    #[arg(long, help_heading = heading::STOPPING)]
    no_survive: bool,
    /// Send no notice when the task ends, either to the inbox or to deliveries such as webhooks
    #[arg(long, help_heading = heading::NOTICES)]
    no_notify: bool,
    /// Put the notice in the inbox, but do not wake an idle agent or `taskward inbox --wait`
    #[arg(long, help_heading = heading::NOTICES)]
    no_wake: bool,
    /// How many characters from the end of the output the notice includes, up to 50000
    /// [default: 2000]
    #[arg(long, value_name = "COUNT", help_heading = heading::NOTICES, verbatim_doc_comment)]
    notice_chars: Option<u32>,
    /// Send a notice when a line of output matches, at most once every 10s. May be repeated
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true, help_heading = heading::NOTICES)]
    watch: Vec<String>,
    /// Send a notice with the new output at this interval, which must be 60s or more
    #[arg(long, value_name = "DURATION", value_parser = values::seconds, help_heading = heading::NOTICES)]
    heartbeat: Option<u64>,
    /// A program and its arguments, or a single word, which is run as a shell line. Put the flags
    /// of `run` first: everything after the program is passed to it
    #[arg(required = true, trailing_var_arg = true, verbatim_doc_comment)]
    pub command: Vec<OsString>,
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
        None => (
            bytes,
            std::env::var_os(&text).ok_or("that variable is not set in your environment; write it as NAME=VALUE")?,
        ),
    };
    Ok((str::from_utf8(name).map_err(|_| "the name must be UTF-8")?.to_owned(), value.into()))
}
