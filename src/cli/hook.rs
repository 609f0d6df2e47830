use std::io::{self, IsTerminal};
use std::time::Duration;
use std::{process, thread};

use anyhow::{Context, Result};
use serde_json::json;

use super::caller::named_session;
use super::{Exit, output, values};
use crate::hook::install::{Goal, Setup};
use crate::hook::{self, Event, HookResult, Host, codex};

const EXAMPLES: &str = "\
Examples:
  taskward hook install --host claude           Set up the hooks and the MCP server
  taskward hook install --host codex --print    Show what that would add
  taskward hook install --host pi               Set up the extension for pi
  taskward hook uninstall --host gemini
  taskward hook turn-start --host claude        The host runs this itself, with JSON on stdin";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, subcommand_negates_reqs = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// The hook to handle. The host's own name for it, such as SessionStart, works too
    #[arg(required = true)]
    event: Option<Event>,
    /// The program that runs the agent. Required
    #[arg(long, global = true)]
    host: Option<Host>,
    /// Give up on handling a hook after this long, and exit 0. The idle hook has no limit
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = values::duration)]
    timeout: Duration,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add Taskward's hooks and MCP server to the host's settings, or its extension to pi or OpenCode
    Install {
        /// Show what would be added to each file, and change nothing
        #[arg(long)]
        print: bool,
    },
    /// Remove what `install` added
    Uninstall,
    /// Wait for a notice, and wake Codex. The turn-end hook starts this
    #[command(hide = true)]
    WakeCodex(codex::Waker),
}

impl Args {
    pub fn run(self, session: Option<String>, json: bool) -> Result<Exit> {
        let host = self.host.context("name the agent host with --host claude, codex, gemini, pi or opencode");
        match (self.action, self.event) {
            (Some(Action::Install { print: true }), _) => preview(host?, json),
            (Some(Action::Install { .. }), _) => apply(host?, Goal::Installed, json),
            (Some(Action::Uninstall), _) => apply(host?, Goal::Removed, json),
            (Some(Action::WakeCodex(waker)), _) => {
                waker.run(session.context("name the session with --session")?).map(|()| Exit::SUCCESS)
            }
            (None, event) => {
                let handled = || handle(event.context("name the event")?, host?, session, self.timeout);
                Ok(handled().unwrap_or_else(|error| {
                    output::error(format_args!("taskward hook: {error:#}"));
                    failure()
                }))
            }
        }
    }
}

/// A hook's own failure must not disturb the agent, so only a person at a terminal gets a failing exit code.
pub fn failure() -> Exit {
    if io::stdin().is_terminal() { Exit::OWN_FAILURE } else { Exit::SUCCESS }
}

fn handle(event: Event, host: Host, session: Option<String>, timeout: Duration) -> Result<Exit> {
    if event != Event::Idle {
        thread::spawn(move || {
            thread::sleep(timeout);
            output::error("taskward hook: gave up waiting for the host or the daemon; unread notices are kept");
            process::exit(0)
        });
    }
    Ok(match hook::handle(event, host, named_session(session)?)? {
        HookResult::Nothing => Exit::SUCCESS,
        HookResult::Wake => Exit::WAKE,
    })
}

fn preview(host: Host, json: bool) -> Result<Exit> {
    let files = Setup::new(host, Goal::Installed)?.preview()?;
    let texts: Vec<_> = files.iter().map(|file| format!("# {}\n{}", file.path.display(), file.text)).collect();
    output::lines(&if json { json!({"files": serde_json::to_value(&files)?}).to_string() } else { texts.join("\n") })?;
    Ok(Exit::SUCCESS)
}

fn apply(host: Host, goal: Goal, json: bool) -> Result<Exit> {
    let changed: Vec<_> = Setup::new(host, goal)?.apply()?.iter().map(|path| path.display().to_string()).collect();
    let lines: String = changed.iter().map(|path| format!("changed {path}\n")).collect();
    output::lines(&if json { json!({"changed": changed}).to_string() } else { lines })?;
    output::hint(match (changed.is_empty(), goal, host) {
        (true, Goal::Installed, _) => "it is installed already",
        (true, Goal::Removed, _) => "it was not installed",
        (false, Goal::Installed, Host::Codex) => "restart Codex, and trust any new hooks when it asks, or in /hooks",
        (false, ..) => "restart the agent for this to take effect",
    });
    Ok(Exit::SUCCESS)
}
