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
    /// The folder to run in. Default: the one this server was started in, whatever your shell has changed to.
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
    /// True: if any conversation runs this command in this folder already, get that task and start nothing. For a server.
    reuse: Option<bool>,
    /// Names shared by all conversations. Tasks that name the same one take turns, such as builds in one folder.
    locks: Option<Vec<String>>,
    /// The task is stopped when its processes together use more memory than this many bytes.
    #[schemars(with = "Option<u64>")]
    memory_bytes: Option<Size>,
    /// The task is stopped when it has more processes than this.
    #[schemars(range(min = 1))]
    max_processes: Option<u32>,
    /// The signal that a stop sends first, such as INT for PostgreSQL. Default: TERM.
    #[schemars(with = "Option<String>")]
    stop_signal: Option<Signal>,
    /// True: run it on a terminal, which bg_input can type into. For a REPL, a debugger or a prompt.
    pty: Option<bool>,
    /// Text for it to read. Default: none.
    stdin: Option<String>,
    /// True: its input stays open for bg_input, with no terminal.
    keep_stdin_open: Option<bool>,
    /// Stay for up to this long. A task that ends in that time has its result in the reply; any other goes on. Keep it under 50.
    #[schemars(range(max = MAX_WAIT_SECS))]
    wait_secs: Option<u64>,
    /// Regular expressions. A line of output that matches one sends you a notice while it runs, at most once in 10 s.
    watch: Option<Vec<String>>,
    /// Sends you a notice with its new output this often while it runs. Default: never.
    #[schemars(range(min = 60))]
    heartbeat_secs: Option<u64>,
    /// How many characters from the end of its output its result has. Default: 2,000.
    #[schemars(range(max = 50_000))]
    notice_chars: Option<u32>,
    /// False: no notice when it ends. Default: true.
    notify: Option<bool>,
    /// False: its notice waits for your next turn, and does not start one. Default: true.
    wake: Option<bool>,
    /// True: when too many tasks are running, start later and do not be refused.
    queue: Option<bool>,
    /// Ids or names of tasks that must succeed first. If one ends otherwise, this one is skipped. Never name a server.
    after: Option<Vec<String>>,
    /// Run the command again when it fails or times out, or always. It stays one task, with one log and one notice.
    #[schemars(with = "Option<String>", extend("enum" = ["failure", "always"]))]
    restart: Option<RestartOn>,
    /// With `restart`: the most restarts. Default: 5.
    restart_max: Option<u32>,
    /// With `restart`: the pause before the first one, which then doubles. Default: 1.
    #[schemars(range(min = 0))]
    restart_backoff_secs: Option<f64>,
    /// Only if the user has named one: the pool of other machines to run it on. It gets none of this environment.
    pool: Option<String>,
    /// Processes that outlive the command: stop them (default), wait for them, or leave them unsupervised.
    #[schemars(with = "Option<String>", extend("enum" = ["stop", "wait", "leave"]))]
    leftovers: Option<Leftovers>,
}

impl Tool for Run {
    const NAME: &str = "bg_run";
    const TITLE: &str = "Run a command in the background";
    const DESCRIPTION: &str = "\
Starts a shell command as a background task, and returns at once with its id, status, pid, log path and deadline. Use \
it for anything slow or endless: builds, test suites, CI watchers (`gh pr checks --watch`), servers, REPLs.

The reply's guidance says how you will learn of the end: by being woken, on your next turn, or only through bg_wait. \
Follow it, and never sleep or poll. The notice has the status, the exit code, the errors and the end of the output. \
It is final, and needs no status call. A task that waits for input sends a notice too.

For a server, set `service` and `reuse`, then bg_wait with `port: \"any\"` for its port. For an interactive program, set \
`pty`, then use bg_input. For a command that is probably quick, set `wait_secs` to get its result in this reply.

To chain steps (build, then test), start them all now, each `after` the one before, with `notify: false` on all but the \
last: its one notice gives the result, or names the step that failed. To keep a server up, or to retry a flaky \
command, set `restart`.";
    const EFFECT: Effect = Effect::Any;

    fn call(self, agent: &Agent) -> Result<ToolResult> {
        let timing = agent.timing(self.notify != Some(false), self.wake != Some(false));
        let (request, hints) = self.into_request(agent)?;
        let kind = Kind::of(&request);
        let mut started = agent.client.start(request)?;
        started.hints.splice(..0, hints);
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
