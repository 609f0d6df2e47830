//! Running a delivery's program under a timeout, and leaving nothing of its process group behind.

use std::io;
use std::path::PathBuf;
use std::pin::pin;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use futures_util::future::{join, maybe_done};
use taskward::Signal;
use taskward_actors::os;
use taskward_actors::shared::{clean_text, text};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin};
use tokio::time::timeout;

/// How much of the end of stderr an error shows.
const STDERR_BYTES: usize = 300;
/// A process that has left the group can hold the pipes open for ever.
const PIPE_DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// Enters the folder `$1` and becomes the program `$2`.
///
/// A spawn blocks its thread until the child has called `exec`, and until then the child holds all of the daemon's
/// descriptors. Either path may be on a mount that hangs, so a shell does these steps, where the timeout can kill it.
const ENTER_AND_EXEC: &str =
    r#"cd -- "$1" || exit 126; shift; command -v -- "$1" >/dev/null || { printf absent >&2; exit 127; }; exec "$@""#;
/// The exit code and stderr of that script for a program that does not exist.
const NOT_FOUND: (Option<i32>, &[u8]) = (Some(127), b"absent");

pub struct Runner {
    pub folder: PathBuf,
    pub timeout: Duration,
    /// Variables of the daemon's that the program does not get.
    pub hidden_variables: Vec<String>,
}

pub struct Failure {
    /// It names no argument, as one may be a secret.
    pub message: String,
    pub exit_code: Option<i32>,
}

impl Runner {
    pub async fn run(&self, command: Command, input: &[u8]) -> Result<(), Failure> {
        let program = text::abridged(&command.get_program().to_string_lossy(), 100);
        let mut stderr = Vec::new();
        let (happened, exit_code) = match self.supervise(command, input, &mut stderr).await {
            Ok(Some(status)) if status.success() => return Ok(()),
            Ok(Some(status)) if (status.code(), stderr.as_slice()) == NOT_FOUND => {
                let message = format!("cannot find {program}; install it, or put it on the daemon's PATH");
                return Err(Failure { message, exit_code: None });
            }
            Ok(Some(status)) => (format!("{program} ended with {status}"), status.code()),
            Ok(None) => (format!("{program} was killed at its timeout of {}", text::duration(self.timeout)), None),
            Err(error) => (format!("cannot run {program}: {error}"), None),
        };
        let said = text::one_line(&clean_text(&stderr), STDERR_BYTES);
        Err(Failure { message: if said.is_empty() { happened } else { format!("{happened}: {said}") }, exit_code })
    }

    /// Returns `None` at the timeout.
    async fn supervise(&self, command: Command, input: &[u8], stderr: &mut Vec<u8>) -> io::Result<Option<ExitStatus>> {
        let mut group = self.spawn(command)?;
        let pipes = join(feed(group.0.stdin.take(), input), keep_end(group.0.stderr.take(), stderr));
        let mut pipes = pin!(maybe_done(pipes));
        // In a block of its own, so that a timeout drops the group at once.
        let mut ending = pin!(async { timeout(self.timeout, group.end()).await });
        let ended = tokio::select! {
            ended = &mut ending => ended,
            () = &mut pipes => ending.await,
        };
        let status = ended.ok().transpose()?;
        if !status.is_some_and(|status| status.success()) {
            let _ = timeout(PIPE_DRAIN_TIMEOUT, pipes).await;
        }
        Ok(status)
    }

    fn spawn(&self, program: Command) -> io::Result<Group> {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", ENTER_AND_EXEC, "sh"])
            .arg(&self.folder)
            .arg(program.get_program())
            .args(program.get_args());
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        for variable in &self.hidden_variables {
            command.env_remove(variable);
        }
        os::spawn::isolate(&mut command, None);
        tokio::process::Command::from(command).spawn().map(Group)
    }
}

/// A process group, by its leader. It is killed when this is dropped.
struct Group(Child);

impl Group {
    /// `None` once the leader is reaped, when its id could become another's.
    fn id(&self) -> Option<i32> {
        self.0.id().map(u32::cast_signed)
    }

    fn kill(&self) {
        self.id().inspect(|&group| os::process::signal_group(group, &[Signal::KILL]));
    }

    /// Waits for the leader to exit, kills the rest, and only then reaps it.
    async fn end(mut self) -> io::Result<ExitStatus> {
        if let Some(leader) = self.id() {
            let _ = os::watch::for_reading(os::process::open_pid(leader)?)?.readable().await?;
        }
        self.kill();
        self.0.wait().await
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A program need not read its input: its exit status alone decides.
async fn feed(stdin: Option<ChildStdin>, input: &[u8]) {
    if let Some(mut stdin) = stdin {
        let _ = stdin.write_all(input).await;
    }
}

async fn keep_end(stderr: Option<ChildStderr>, kept: &mut Vec<u8>) {
    let Some(mut stderr) = stderr else { return };
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
        kept.extend_from_slice(&buffer[..length]);
        kept.drain(..kept.len().saturating_sub(STDERR_BYTES));
    }
}
