//! Running a program under a guard against hangs.

use std::fmt;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use serde_json::Value;

use super::{Process, eventually, eventually_some};

/// Ways to run a [`Command`] with its output captured.
pub trait Run {
    /// Starts it, with stdin as the command has it.
    fn begin(&mut self) -> Running;

    /// Runs it to its end, with `input` on stdin.
    fn feed(&mut self, input: impl Into<Vec<u8>>) -> Ran;

    /// Runs it to its end.
    #[track_caller]
    fn run(&mut self) -> Ran {
        self.begin().finish()
    }
}

impl Run for Command {
    fn begin(&mut self) -> Running {
        let line = format!("{:?} {:?}", self.get_program(), self.get_args().collect::<Vec<_>>());
        let spawned = self.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("cannot run {line}: {error}"));
        let (stdout, stderr) = (Capture::of(child.stdout.take().unwrap()), Capture::of(child.stderr.take().unwrap()));
        Running { process: Process::open(child.id().cast_signed()), child, line, stdout, stderr }
    }

    #[track_caller]
    fn feed(&mut self, input: impl Into<Vec<u8>>) -> Ran {
        let mut running = self.stdin(Stdio::piped()).begin();
        let (mut stdin, input) = (running.child.stdin.take().unwrap(), input.into());
        thread::spawn(move || stdin.write_all(&input));
        running.finish()
    }
}

struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn of(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                shared.lock().unwrap().extend_from_slice(&buffer[..length]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}

/// A program that has been started. It is killed when this is dropped.
pub struct Running {
    pub process: Process,
    child: Child,
    line: String,
    stdout: Capture,
    stderr: Capture,
}

impl Running {
    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    #[track_caller]
    pub fn wait_for_stdout(&self, text: &str) {
        eventually(&format!("{} prints {text:?}", self.line), || self.stdout().contains(text));
    }

    /// Waits until it has exited and nothing holds its output open.
    #[track_caller]
    pub fn finish(mut self) -> Ran {
        let status = eventually_some(&format!("{} exits", self.line), || self.child.try_wait().unwrap());
        eventually(&format!("the output of {} closes", self.line), || {
            self.stdout.reader.is_finished() && self.stderr.reader.is_finished()
        });
        Ran {
            line: self.line.clone(),
            code: status.code().unwrap_or_else(|| -status.signal().unwrap()),
            stdout: self.stdout(),
            stderr: self.stderr(),
            raw_stdout: self.stdout.bytes.lock().unwrap().clone(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A program that has ended.
pub struct Ran {
    line: String,
    /// Its exit code, or minus the signal that killed it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    pub raw_stdout: Vec<u8>,
}

impl Ran {
    /// Asserts its exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:?}");
        self
    }

    /// Asserts that it succeeded, and returns its stdout.
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).stdout
    }

    /// Asserts that it succeeded, and returns its stdout as JSON.
    #[track_caller]
    pub fn json(self) -> Value {
        let text = self.ok();
        serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error} in {text:?}"))
    }
}

impl fmt::Debug for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} exited {}\nstdout: {:.2000}\nstderr: {:.2000}", self.line, self.code, self.stdout, self.stderr)
    }
}
