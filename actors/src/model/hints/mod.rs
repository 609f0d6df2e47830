//! What the author of a background task should hear about a request that is allowed, but is likely a mistake.

mod ending;
mod shell;
#[cfg(test)]
mod tests;

pub use self::ending::ending_hints;
use self::shell::{Command, Ending};
use super::{Leftovers, Request};

const UNTOLD: &str = "Nothing will tell you about this task, as notices are off and it has no watch. That is fine \
    for a step that a later task names in `after`. To be told when it ends, set `notify` to true (leave out \
    --no-notify). To be told when it prints a certain line, set `watch` (--watch REGEX).";
const POLLER: &str = "This looks like a home-made CI poller. Make `gh pr checks --watch` the `command` instead \
    (taskward run -- gh pr checks --watch): it runs until the checks end, and its exit code says how they went.";
const AMPERSAND: &str = "Remove the trailing `&`: the task is in the background already. With the `&`, the shell exits at \
    once and the processes that it started are stopped, unless `leftovers` is `wait` (--leftovers wait).";
const NOHUP: &str = "Remove `nohup`: a task keeps running after its caller exits anyway. To let it run \
    longer, set `timeout_secs` (--timeout).";

pub fn hints(request: &Request) -> Vec<String> {
    let commands = commands(request);
    let stops_leftovers = request.leftovers.unwrap_or_default() == Leftovers::Stop;
    let hints = [
        (UNTOLD, request.notify == Some(false) && request.watch.is_empty()),
        (POLLER, commands.split_inclusive(|command| command.ending != Ending::Pipe).any(polls_checks)),
        (AMPERSAND, stops_leftovers && commands.last().is_some_and(|last| last.ending == Ending::Background)),
        (NOHUP, commands.iter().any(|command| command.program() == Some("nohup"))),
    ];
    hints.into_iter().filter(|(_, applies)| *applies).map(|(hint, _)| hint.to_owned()).collect()
}

/// A line that is only handed to another shell is read as that shell would read it.
fn commands(request: &Request) -> Vec<Command> {
    let commands = shell::commands(&request.command_line());
    if let [only] = commands.as_slice()
        && only.ending != Ending::Background
        && matches!(only.program(), Some("sh" | "bash" | "dash" | "zsh"))
        && let [flags, line, ..] = only.arguments()
        && flags.starts_with('-')
        && flags.ends_with('c')
    {
        return shell::commands(line);
    }
    commands
}

fn polls_checks(pipeline: &[Command]) -> bool {
    let asks_github = |command: &Command| {
        let arguments = command.arguments();
        command.program() == Some("gh")
            && arguments.windows(2).any(|verb| verb[0] == "pr" && matches!(&*verb[1], "checks" | "view"))
            && !arguments.iter().any(|argument| argument == "--watch")
    };
    let mut from_github = pipeline.iter().skip_while(|command| !asks_github(command));
    from_github.any(|command| matches!(command.program(), Some("jq" | "awk" | "gawk" | "mawk")))
}
