//! The command line: one file for each verb, and a few that they share.

mod admission;
mod attach;
mod caller;
mod clean;
mod completions;
mod doctor;
mod ensure_daemon;
mod events;
mod exit;
mod extend;
#[cfg(feature = "fleet")]
mod fleet;
mod fusion;
mod hook;
mod inbox;
mod launchd_agent;
mod list;
mod logs;
mod man;
mod mcp;
mod notify;
mod output;
mod render;
mod rerun;
mod restart;
mod run;
mod send;
mod serve;
mod session;
mod shutdown;
mod signal;
mod status;
mod stop;
mod suggestion;
mod systemd_unit;
mod values;
mod wait;
mod web_console;

use std::io;

use anyhow::Result;
use caller::Caller;
use clap::{Parser, Subcommand};
use exit::Exit;

use crate::client::Failure;

const EXAMPLES: &str = "\
Examples:
  id=$(taskward run -- cargo build)    Start a task. The daemon starts by itself
  taskward logs --follow $id           Watch its output
  taskward wait $id                    Wait for it, and exit with its exit code
  taskward inbox                       See which tasks have ended since you last looked

A task is a command that the daemon runs for you. Refer to it by its id, a unique prefix of the id,
or its name. Each task belongs to a session, such as one agent's conversation, and a name is looked
up in the current session only. When a task ends, a notice with its result goes to the session's inbox.

`taskward COMMAND --help` explains a command's flags. When Taskward itself fails, it exits 125.";

/// Runs commands in the background, enforces their limits, and tells you how each one ended.
#[derive(Parser)]
#[command(name = "taskward", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
    /// The session to use [default: $TASKWARD_SESSION, else that of the calling
    /// agent or task, else "default"]
    #[arg(long, global = true, value_name = "NAME", help_heading = "Common options", verbatim_doc_comment)]
    session: Option<String>,
    /// Print JSON, one value per line
    #[arg(long, global = true, help_heading = "Common options")]
    json: bool,
}

// Deferred, so that a call builds the flags of its own verb only.
#[derive(Subcommand)]
#[command(defer = true)]
enum Verb {
    /// Start a task and print its id
    Run(Box<run::Args>),
    /// Wait for tasks to end, or for a server to be ready
    Wait(wait::Args),
    /// Show one task
    Status(status::Args),
    /// List running and recent tasks
    List(list::Args),
    /// Print a task's output
    Logs(logs::Args),
    /// Stop tasks, and every process that they started
    Stop(stop::Args),
    /// Give a task a new timeout, counted from its start
    Extend(extend::Args),
    /// Send a signal to a running task
    Signal(signal::Args),
    /// Send input to a running task
    Send(send::Args),
    /// Connect this terminal to a task's terminal
    Attach(attach::Args),
    /// Start a new task with the same command and settings, and print its id
    Rerun(rerun::Args),
    /// Stop a task and then rerun it, and print the new id
    Restart(restart::Args),
    /// Ask several models a question, and print one merged answer
    Fusion(fusion::Args),
    /// Remove tasks that have ended, with their logs
    Clean(clean::Args),
    /// Print unread notices, such as the results of tasks, and mark them as read
    Inbox(inbox::Args),
    /// Print events as they happen
    Events(events::Args),
    /// Check the deliveries (webhooks and the like), or report an agent's turn
    Notify(notify::Args),
    /// Set up Claude Code or another agent host, or handle one of its hooks
    Hook(hook::Args),
    /// Check the installation, and say how to fix any problem
    Doctor(doctor::Args),
    /// Run the MCP server for an agent, on stdin and stdout
    Mcp(mcp::Args),
    /// Show, limit, stop or close sessions
    Session(session::Args),
    /// Allow or forbid running tasks, in all sessions
    Admission(admission::Args),
    /// Open the web console in a browser
    Console(web_console::Args),
    /// List, drain or remove the machines of a fleet
    #[cfg(feature = "fleet")]
    Fleet(fleet::Args),
    /// Run the daemon in the foreground
    Serve(serve::Args),
    /// Start the daemon unless it is running, and print its socket and version as JSON
    EnsureDaemon(ensure_daemon::Args),
    /// Shut the daemon down, and wait until it has exited
    Shutdown(shutdown::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Write the man pages
    Man(man::Args),
    /// Print a systemd user unit for the daemon
    SystemdUnit(systemd_unit::Args),
    /// Print a launchd agent for the daemon, for macOS
    LaunchdAgent(launchd_agent::Args),
}

pub fn main() -> Exit {
    let ran = match Cli::try_parse() {
        Ok(cli) => cli.run(),
        Err(usage) => print_usage(&suggestion::add_to(usage)),
    };
    ran.unwrap_or_else(|error| report(&error))
}

impl Cli {
    fn run(self) -> Result<Exit> {
        let caller = || Caller::new(self.session.clone(), self.json);
        match self.verb {
            Verb::Run(args) => args.run(&caller()?),
            Verb::Wait(args) => args.run(&caller()?),
            Verb::Status(args) => args.run(&caller()?),
            Verb::List(args) => args.run(&caller()?),
            Verb::Logs(args) => args.run(&caller()?),
            Verb::Stop(args) => args.run(&caller()?),
            Verb::Extend(args) => args.run(&caller()?),
            Verb::Signal(args) => args.run(&caller()?),
            Verb::Send(args) => args.run(&caller()?),
            Verb::Attach(args) => args.run(&caller()?),
            Verb::Rerun(args) => args.run(&caller()?),
            Verb::Restart(args) => args.run(&caller()?),
            Verb::Fusion(args) => args.run(&caller()?),
            Verb::Clean(args) => args.run(&caller()?),
            Verb::Inbox(args) => args.run(&caller()?),
            Verb::Events(args) => args.run(&caller()?),
            Verb::Notify(args) => args.run(&caller()?),
            Verb::Hook(args) => args.run(self.session, self.json),
            Verb::Doctor(args) => args.run(self.json),
            Verb::Mcp(args) => args.run(self.session),
            Verb::Session(args) => args.run(&caller()?),
            Verb::Admission(args) => args.run(&caller()?),
            Verb::Console(args) => args.run(&caller()?),
            #[cfg(feature = "fleet")]
            Verb::Fleet(args) => args.run(&caller()?),
            Verb::Serve(args) => args.run(),
            Verb::EnsureDaemon(args) => args.run(),
            Verb::Shutdown(args) => args.run(),
            Verb::Completions(args) => args.run(),
            Verb::Man(args) => args.run(),
            Verb::SystemdUnit(args) => args.run(),
            Verb::LaunchdAgent(args) => args.run(),
        }
    }
}

/// By default clap exits 2, which an agent host reads as "block" or "wake".
fn print_usage(usage: &clap::Error) -> Result<Exit> {
    if usage.use_stderr() {
        let _ = usage.print();
        let words: Vec<_> = std::env::args_os().skip(1).collect();
        let sets_up = words.iter().any(|word| word == "install" || word == "uninstall");
        let is_hook = words.first().is_some_and(|verb| verb == "hook") && !sets_up;
        return Ok(if is_hook { hook::failure() } else { Exit::OWN_FAILURE });
    }
    usage.print()?;
    Ok(Exit::SUCCESS)
}

fn report(error: &anyhow::Error) -> Exit {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    if causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        return Exit::CLOSED_PIPE;
    }
    if matches!(error.downcast_ref(), Some(Failure::Restarting)) {
        output::hint(error);
        return Exit::WAIT_RAN_OUT;
    }
    output::error(format_args!("{error:#}"));
    Exit::OWN_FAILURE
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_verb_is_well_formed_and_has_examples_that_parse() {
        let mut program = Cli::command();
        program.build();
        program.clone().debug_assert();
        for verb in program.get_subcommands().filter(|verb| verb.get_name() != "help") {
            let help = verb.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<_> = help.lines().filter(|line| line.starts_with("  taskward ")).collect();
            assert!(!examples.is_empty(), "{} has no example", verb.get_name());
            for example in examples {
                let command = example.trim().split("  ").next().unwrap();
                assert_eq!(Cli::try_parse_from(command.split(' ')).err().map(|e| e.to_string()), None, "{command}");
            }
        }
    }

    /// clap is built without line wrapping, so long help is broken by hand, under `verbatim_doc_comment`.
    #[test]
    fn every_flag_has_help_and_no_line_of_help_is_wider_than_120_columns() {
        let mut program = Cli::command();
        program.build();
        let mut verbs = vec![program];
        while let Some(mut verb) = verbs.pop() {
            for flag in verb.get_arguments().filter(|flag| !flag.is_hide_set()) {
                assert!(flag.get_help().is_some(), "{} of {} has no help", flag.get_id(), verb.get_name());
            }
            for line in verb.render_long_help().to_string().lines() {
                assert!(line.chars().count() <= 120, "in {}: {line}", verb.get_name());
            }
            verbs.extend(verb.get_subcommands().filter(|inner| !inner.is_hide_set()).cloned());
        }
    }
}
