//! What a look at a task's processes finds.

use crate::model::ProcessId;
use crate::os::process;

/// Where a task's input comes from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum InputSource {
    Terminal,
    /// With its inode.
    Pipe(u64),
    None,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum TerminalMode {
    /// It reads lines and echoes them, or there is no terminal.
    #[default]
    Lines,
    /// It reads lines, and does not echo them.
    Password,
    /// It passes on each key.
    Keys,
}

/// A process that waits for input.
#[derive(Debug, Clone, PartialEq)]
pub struct Reader {
    pub process: ProcessId,
    pub wait: Wait,
    /// How often the waiting thread has gone to sleep. Only Linux tells.
    pub sleeps: Option<u64>,
    /// How many bytes that thread has written, unless that is hidden.
    pub written: Option<u64>,
}

/// From the weakest evidence to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wait {
    /// Input is one of the things that it may wait for. It also has a timer, a socket, a file watch or a child.
    AmongOthers,
    /// Nothing but input will make it go on.
    OnlyInput,
    /// Its stdin is the write end of a pipe, so no input can come. With no terminal, vi ends up reading its stderr.
    Unanswerable,
}

/// One look at a task.
#[derive(Debug, Clone, Default)]
pub struct Activity {
    /// The one with the strongest evidence. If there is none, the rest but `leaves` is not filled in.
    pub reader: Option<Reader>,
    pub mode: TerminalMode,
    /// Used by these processes and by the children that they have reaped.
    pub cpu_secs: f64,
    /// Whether a process is on a processor, or waits for one or for a disk.
    pub is_running: bool,
    pub listens_on_tcp: bool,
    /// The processes that have no child, but for the command.
    pub leaves: Vec<ProcessId>,
}

impl Reader {
    /// Such as `vi notes.txt`.
    pub fn command_line(&self) -> String {
        let arguments = process::arguments(self.process.pid);
        let Some((program, rest)) = arguments.split_first() else { return String::new() };
        let program = program.rsplit('/').next().unwrap_or(program);
        rest.iter().fold(program.to_owned(), |line, argument| line + " " + argument).trim_end().to_owned()
    }
}
