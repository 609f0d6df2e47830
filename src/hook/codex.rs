//! Waking an idle Codex. None of its hooks can, so a turn's end leaves a process behind that runs `codex queue`.
//!
//! A queued message counts as the user's, and may never be read. So it holds none of a task's text, and the notice stays
//! in the inbox until the hook at the start of the new turn delivers it.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use taskward_actors::os::{process, spawn};
use taskward_actors::shared::ProcessId;

use super::{ConversationFiles, Hook, Host, waker};
use crate::client::Client;
use crate::conversation::NoticeTiming;
use crate::home::Home;

/// The verbs that exit at the end of their one turn.
const SCRIPTED_VERBS: [&str; 4] = ["exec", "e", "review", "mcp-server"];
const MESSAGE: &str =
    "[Taskward] A background task has news. Its notice comes with this message, unless you have it already.";

/// Whom a waker works for.
#[derive(clap::Args)]
pub struct Waker {
    #[arg(long)]
    pid: i32,
    #[arg(long)]
    start_ticks: u64,
    #[arg(long)]
    thread: String,
}

pub(super) fn timing(host: ProcessId) -> NoticeTiming {
    if interactive_program(host).is_some_and(|program| has_queue(&program) == Some(true)) {
        NoticeTiming::Woken
    } else {
        NoticeTiming::NextTurn
    }
}

/// Whether this Codex has `codex queue`. `None` if it cannot be run.
pub fn has_queue(program: &str) -> Option<bool> {
    // An older one takes the verb for a prompt, and prints its general help.
    let help = Command::new(program).args(["queue", "--help"]).output().ok()?;
    Some(String::from_utf8_lossy(&help.stdout).contains("--thread"))
}

/// The host's own program, as the `codex` on the PATH may be of another version, or missing.
fn interactive_program(host: ProcessId) -> Option<String> {
    let words = process::arguments(host.pid);
    let (program, arguments) = words.split_first()?;
    let is_codex = Path::new(program).file_name()?.to_str()?.starts_with("codex");
    let is_scripted = arguments.iter().any(|word| SCRIPTED_VERBS.contains(&word.as_str()));
    (is_codex && !is_scripted).then(|| program.clone())
}

pub(super) fn start_waker(hook: &Hook, thread: &str) -> Result<()> {
    let Some(client) = hook.client().filter(|_| hook.files.timing() == Some(NoticeTiming::Woken)) else {
        return Ok(());
    };
    if client.untold(&hook.session)?.is_empty() {
        return Ok(());
    }
    let ProcessId { pid, start_ticks } = hook.files.host;
    let mut command = Command::new(spawn::own_program()?);
    command.arg0("taskward").args(["hook", "wake-codex", &format!("--session={}", hook.session)]);
    command.args([format!("--pid={pid}"), format!("--start-ticks={start_ticks}"), format!("--thread={thread}")]);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    spawn::detach(&mut command).status().map(drop).context("cannot start the process that wakes Codex")
}

impl Waker {
    pub fn run(self, session: String) -> Result<()> {
        let (home, host) = (Home::locate()?, ProcessId { pid: self.pid, start_ticks: self.start_ticks });
        let hook = Hook { files: ConversationFiles::of(&home, host, &session), host: Host::Codex, home, session };
        waker::wait(&hook, || !hook.files.is_linked(), |client| self.try_to_wake(&hook, client)).map(drop)
    }

    fn try_to_wake(&self, hook: &Hook, client: &Client) -> Result<bool> {
        // During a turn the other hooks deliver the notice, and a message would begin a turn with nothing to tell.
        let is_idle = || hook.files.is_linked() && !hook.files.is_in_turn();
        if !(is_idle() && !client.peek(&hook.session)?.waking.is_empty() && is_idle()) {
            return Ok(false);
        }
        let program = interactive_program(hook.files.host).context("Codex has gone")?;
        let queued = Command::new(program).args(["queue", "--thread", &self.thread, "--message", MESSAGE]).status();
        if !queued.is_ok_and(|status| status.success()) {
            // Promise this conversation no more wake-ups.
            hook.files.link(&hook.session, NoticeTiming::NextTurn, Host::Codex)?;
            bail!("`codex queue` failed");
        }
        Ok(true)
    }
}
