//! Tips for those who type another program's verb. clap compares only spellings, so it offers `clean` for `cancel`.

use clap::CommandFactory;
use clap::error::{ContextKind, ContextValue, ErrorKind};

use super::Cli;

fn tip(verb: &str) -> Option<&'static str> {
    Some(match verb {
        "ps" | "ls" | "jobs" => "to list tasks, use 'taskward list'",
        "kill" => "to stop a task, use 'taskward stop TASK'; to send it a signal, 'taskward signal TASK SIGNAL'",
        "cancel" => "to stop a task, use 'taskward stop TASK'",
        "tail" | "follow" => "to read a task's output, use 'taskward logs TASK', with --follow or --tail LINES",
        "cat" | "log" => "to read a task's output, use 'taskward logs TASK'",
        "start" | "add" | "exec" => "to start a task, use 'taskward run -- COMMAND'",
        "show" | "inspect" => "to show a task, use 'taskward status TASK'",
        "rm" | "remove" => "to remove a task that has ended, use 'taskward clean TASK'",
        _ => return None,
    })
}

/// Puts a tip in place of clap's own, if the error is about one of these verbs.
pub fn add_to(mut usage: clap::Error) -> clap::Error {
    if usage.kind() != ErrorKind::InvalidSubcommand {
        return usage;
    }
    // The error does not say at which level the word stood, and `session kill` must not get the tip for `kill`.
    let lenient = Cli::command().allow_external_subcommands(true).try_get_matches();
    if let Some(tip) = lenient.ok().and_then(|matches| tip(matches.subcommand_name()?)) {
        usage.remove(ContextKind::SuggestedSubcommand);
        usage.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    usage
}
