//! What the author of a task should hear about how it ended.

use super::shell::{self, Ending};
use crate::model::{CauseKind, Status, Task, pipe_status};

const NO_TERMINAL: &str = "It seems to have ended because it had no terminal or no input. Run it again with `pty` \
    (--pty) and answer with `bg_input` (taskward send), or pass the answers in `stdin` (--stdin) or as flags.";

/// What programs say, in lower case, when they find no terminal, or the end of the input in place of an answer.
const COMPLAINTS: [&str; 25] = [
    "not a tty",
    "not a terminal",
    "not from a terminal",
    "not to a terminal",
    "no tty present",
    "a terminal is required",
    "requires a tty",
    "requires a terminal",
    "must be a terminal",
    "must be run from a terminal",
    "must be connected to a terminal",
    "interactive terminal",
    "terminal is dumb",
    "error opening terminal",
    "term environment variable not set",
    "terminal prompts disabled",
    "raw mode is not supported",
    "inappropriate ioctl for device",
    "/dev/tty: no such device",
    "open /dev/tty",
    "'/dev/tty'",
    "could not read username",
    "could not read password",
    "eof when reading a line",
    "bdb.bdbquit",
];
/// A complaint further from the end is one that the program went on from.
const LAST_LINES: usize = 12;

/// `output` is the end of the task's output.
pub fn ending_hints(task: &Task, output: &str) -> Vec<String> {
    let failed_by_itself = task.status == Status::Failed && task.cause == Some(CauseKind::Exit);
    let lacked_input = failed_by_itself
        && !task.pty
        && (complains(output) || task.exit_code == Some(1) && output.is_empty() && reads_an_answer(&task.command));
    pipe_status::hint(task).into_iter().chain(lacked_input.then(|| NO_TERMINAL.to_owned())).collect()
}

pub(super) fn complains(output: &str) -> bool {
    let last_lines: Vec<String> = output.lines().rev().take(LAST_LINES).map(str::to_lowercase).collect();
    let asks = |line: &String| ["[y/n]", "(y/n)", "(yes/no"].iter().any(|choice| line.contains(choice));
    let ends_in_prompt = [": ", "? ", ") "].iter().any(|end| output.ends_with(end));
    ends_in_prompt
        || last_lines.iter().take(2).any(asks)
        || last_lines.iter().any(|line| COMPLAINTS.iter().any(|complaint| line.contains(complaint)))
}

/// The shell's `read` shows its prompt only on a terminal, and fails without a word.
pub(super) fn reads_an_answer(line: &str) -> bool {
    let commands = shell::commands(line);
    let before = [Ending::Other].into_iter().chain(commands.iter().map(|command| command.ending));
    let is_redirected = line.contains('<');
    !is_redirected
        && commands
            .iter()
            .zip(before)
            .any(|(command, before)| command.program() == Some("read") && before != Ending::Pipe)
}
