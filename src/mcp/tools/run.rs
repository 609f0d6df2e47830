use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use taskward::{Leftovers, Pty, Request, Restart, RestartOn, Signal, Size, Stdin};
use taskward_actors::shared::{check_range, present};

use super::{Agent, Effect, MAX_WAIT_SECS, Tool, ToolResult, report_start};
use crate::client::inherit_environment;
use crate::mcp::guidance::Kind;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Run {
    /// A shell line. Keep it in the foreground: no trailing &, no nohup.
    command: String,
    /// A short name, which the other tools take in place of the id.
    name: Option<String>,
    /// What it is for, in a few words.
    description: Option<String>,
    /// The folder to run in. Default: the one this MCP server was started in. A `cd` in your shell does not change that.
    cwd: Option<String>,
    /// The task is stopped after this long. Default: 30 minutes, unless configured otherwise.
    #[serde(default, deserialize_with = "present")]
    #[schemars(range(min = 1))]
    timeout_secs: Option<u64>,
    /// The task is stopped after this long with no output. Default: no limit.
    #[schemars(range(min = 1))]
    idle_timeout_secs: Option<u64>,
    /// True for a server or a watcher: it gets the longest timeout, its input stays open, and its log drops the oldest output when full.
    service: Option<bool>,
    /// True: if this command is already running in this folder, in any conversation, return that task and start nothing. Use it for servers.
    reuse: Option<bool>,
    /// Names of locks to hold. Tasks with the same lock run one at a time, across all conversations. Use it for builds that share a folder.
    locks: Option<Vec<String>>,
    /// The task is stopped when its processes together use more memory than this many bytes.
    #[schemars(with = "Option<u64>")]
    memory_bytes: Option<Size>,
    /// The task is stopped when it has more processes than this.
    #[schemars(range(min = 1))]
    max_processes: Option<u32>,
    /// The signal that asks it to stop, such as INT for PostgreSQL. Default: TERM.
    #[schemars(with = "Option<String>")]
    stop_signal: Option<Signal>,
    /// True: run it on a terminal, which bg_input can type into. For a REPL, a debugger or a prompt.
    pty: Option<bool>,
    /// Text for its stdin. Default: none.
    stdin: Option<String>,
    /// True: its input stays open for bg_input, with no terminal.
    keep_stdin_open: Option<bool>,
    /// Wait up to this many seconds. If the task ends in time, the reply has its result; if not, it keeps running. Keep it under 50. Default: 0.
    #[schemars(range(max = MAX_WAIT_SECS))]
    wait_secs: Option<u64>,
    /// Regular expressions. A line of output that matches one sends you a notice while it runs, at most once every 10 s.
    watch: Option<Vec<String>>,
    /// Sends you a notice with its new output this often while it runs. Default: never.
    #[schemars(range(min = 60))]
    heartbeat_secs: Option<u64>,
    /// How many characters from the end of the output to include in the result. Default: 2,000.
    #[schemars(range(max = 50_000))]
    notice_chars: Option<u32>,
    /// False: no notice when it ends. Default: true.
    notify: Option<bool>,
    /// False: do not wake you when it ends; you get its notice on your next turn. Default: true.
    wake: Option<bool>,
    /// True: if too many tasks are running, queue this one. Default: false, so the call fails.
    queue: Option<bool>,
    /// Ids or names of tasks that must succeed first. If one does not, this task is skipped. Never name a server, as it does not end.
    after: Option<Vec<String>>,
    /// Run the command again when it ends: on "failure" (which includes a timeout), or "always". It stays one task, with one log and one notice.
    #[schemars(with = "Option<String>", extend("enum" = ["failure", "always"]))]
    restart: Option<RestartOn>,
    /// With `restart`: give up after this many restarts. Default: 5.
    restart_max: Option<u32>,
    /// With `restart`: the pause before the first restart. It doubles each time. Default: 1.
    #[schemars(range(min = 0))]
    restart_backoff_secs: Option<f64>,
    /// The pool of other machines to run it on. Set it only if the user has named a pool. The task gets none of your environment variables.
    pool: Option<String>,
    /// What to do with processes still running when the command exits: stop them (default), wait for them, or leave them unsupervised.
    #[schemars(with = "Option<String>", extend("enum" = ["stop", "wait", "leave"]))]
    leftovers: Option<Leftovers>,
}

impl Tool for Run {
    const NAME: &str = "bg_run";
    const TITLE: &str = "Run a command in the background";
    const DESCRIPTION: &str = "\
Starts a shell command as a background task, and returns at once with its id, status, pid, log path and deadline. Use \
it for anything slow or endless: builds, test suites, CI watchers (`gh pr checks --watch`), servers, REPLs.

The reply's `guidance` says how you will find out that the task has ended: you are woken, you are told on your next \
turn, or you must call bg_wait. Follow it, and never sleep or poll. When the task ends it sends a notice with the \
status, the exit code, the errors and the end of the output, so you need not call bg_status. A task that waits for \
input sends a notice too.

For a server, set `service` and `reuse`, then call bg_wait with `port: \"any\"` to get its port. For an interactive \
program, set `pty`, then use bg_input. For a command that is probably quick, set `wait_secs` to get its result in this \
reply.

To chain steps (build, then test), start them all now, each `after` the one before, with `notify: false` on all but the \
last. You then get one notice, which has the result or names the step that failed. To keep a server up, or to retry a \
flaky command, set `restart`.";
    const EFFECT: Effect = Effect::Any;

    fn call(self, agent: &Agent) -> Result<ToolResult> {
        let timing = agent.timing(self.notify != Some(false), self.wake != Some(false));
        let (request, hints) = self.into_request(agent)?;
        let mut kind = Kind::of(&request);
        let mut started = agent.client.start(request)?;
        started.hints.splice(..0, hints);
        if started.reused && kind == Kind::Service {
            kind = Kind::ReusedService;
            // The reply to a start has no ports, but a reused server may be listening already.
            started.task.ports = agent.status(&started.task.id).map(|task| task.ports).unwrap_or_default();
        }
        report_start(agent, started, Some((timing, kind)))
    }
}

impl Run {
    fn into_request(self, agent: &Agent) -> Result<(Request, Vec<String>)> {
        let mut request = Request::shell(self.command);
        request.pool = self.pool;
        let hints = inherit_environment(&mut request, self.cwd.map(Into::into))?;
        request.session = Some(agent.session.clone());
        request.name = self.name;
        request.description = self.description;
        request.timeout_secs = self.timeout_secs;
        request.idle_timeout_secs = self.idle_timeout_secs;
        request.service = self.service == Some(true);
        request.pty = (self.pty == Some(true)).then(Pty::default);
        let mut stdin = self.stdin.map(Stdin::text).unwrap_or_default();
        stdin.keep_open = self.keep_stdin_open.unwrap_or(request.pty.is_some());
        let is_given =
            stdin != Stdin::default() || request.pty.is_some() || (request.service && self.keep_stdin_open.is_some());
        request.stdin = is_given.then_some(stdin);
        let wait_secs = check_range("wait_secs", self.wait_secs.unwrap_or(0), 0, MAX_WAIT_SECS)?;
        request.wait_secs = (wait_secs > 0).then_some(wait_secs);
        request.until_input = wait_secs > 0;
        request.heartbeat_secs = self.heartbeat_secs;
        request.notice_chars = self.notice_chars;
        request.watch = self.watch.unwrap_or_default();
        request.notify = self.notify;
        request.wake = self.wake;
        request.queue = self.queue == Some(true);
        request.after = self.after.unwrap_or_default();
        let is_tuned = self.restart_max.is_some() || self.restart_backoff_secs.is_some();
        ensure!(
            self.restart.is_some() || !is_tuned,
            "restart_max and restart_backoff_secs need `restart`; set that too"
        );
        request.restart = self.restart.map(Restart::on);
        if let Some(restart) = &mut request.restart {
            restart.max = self.restart_max.unwrap_or(restart.max);
            restart.backoff_secs = self.restart_backoff_secs.unwrap_or(restart.backoff_secs);
        }
        request.leftovers = self.leftovers;
        request.reuse = self.reuse == Some(true);
        request.locks = self.locks.unwrap_or_default();
        request.memory_bytes = self.memory_bytes;
        request.max_processes = self.max_processes;
        request.stop_signal = self.stop_signal;
        Ok((request, hints))
    }
}
