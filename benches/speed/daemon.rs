//! A daemon in a home of its own.

use std::fs;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::http::Connection;
use crate::measure::{run, shell, wait_until};
use crate::process::{self, OwnedChild, Process};

const NOBODY: u32 = 65534;

/// The program that is measured.
pub fn program() -> PathBuf {
    let packaged = || Path::new(env!("CARGO_MANIFEST_DIR")).join("dist/taskward");
    std::env::var_os("TASKWARD_BIN").and_then(|path| std::path::absolute(path).ok()).unwrap_or_else(packaged)
}

/// A task that does nothing until it is stopped.
#[derive(Clone, Copy)]
pub enum Sleeper {
    Ordinary,
    IgnoresTerm,
}

/// It is shut down, and its tasks are stopped, when it is dropped.
pub struct Daemon {
    /// The processes of [`Self::serve`].
    servers: Mutex<Vec<OwnedChild>>,
    home: TempDir,
    program: PathBuf,
    /// The user that it runs as, if that is not the benchmark's own.
    user: Option<u32>,
}

impl Daemon {
    /// Its configuration is `[limits]` and then these lines.
    pub fn start(limits: &str) -> Result<Self> {
        let daemon = Self::configure(limits)?;
        daemon.cli(&["list"]).map(|()| daemon)
    }

    /// Like [`Self::start`], with the portable back end.
    pub fn start_portable(limits: &str) -> Result<Self> {
        let daemon = Self::configure(limits)?;
        run(daemon.shell("exec \"$0\" list").env("TASKWARD_PORTABLE", "1")).map(|()| daemon)
    }

    /// Like [`Self::start`], but as `nobody` if the benchmark runs as root.
    pub fn start_unprivileged(limits: &str) -> Result<Self> {
        let mut daemon = Self::configure(limits)?;
        if rustix::process::geteuid().is_root() {
            // That user may be unable to reach the program where it is.
            daemon.program = daemon.home().join("taskward");
            fs::copy(program(), &daemon.program)?;
            std::os::unix::fs::chown(daemon.home(), Some(NOBODY), Some(NOBODY))?;
            daemon.user = Some(NOBODY);
        }
        daemon.cli(&["list"]).map(|()| daemon)
    }

    /// A daemon whose session `default` has `count` running tasks, with slots to spare for other sessions.
    pub fn with_sleepers(count: usize, sleeper: Sleeper) -> Result<Self> {
        let daemon = Self::start(&format!("slots = {}\nsession_slots = {count}", count + 8))?;
        let request = match sleeper {
            Sleeper::Ordinary => json!({"argv": ["sleep", "600"]}),
            Sleeper::IgnoresTerm => json!({"argv": ["sh", "-c", "trap '' TERM; exec sleep 600"]}),
        };
        let mut api = daemon.connect()?;
        let start =
            |number| api.post("/v1/tasks", request.clone()).with_context(|| format!("start {number} of {count}"));
        for task in (1..=count).map(start).collect::<Result<Vec<_>>>()? {
            let pid = task["pid"].as_i64().with_context(|| format!("it is not running: {task}"))?.try_into()?;
            wait_until("each task sleeps", || Ok(process::name_of(pid) == "sleep"))?;
        }
        Ok(daemon)
    }

    fn configure(limits: &str) -> Result<Self> {
        let home = tempfile::tempdir()?;
        fs::write(home.path().join("config.toml"), format!("[limits]\n{limits}"))?;
        Ok(Self { servers: Mutex::default(), home, program: program(), user: None })
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn store_path(&self) -> PathBuf {
        self.home().join("store.db")
    }

    /// A shell in which `$0` is the program.
    pub fn shell(&self, line: &str) -> Command {
        let mut shell = shell(line);
        shell.arg(&self.program).env("TASKWARD_HOME", self.home()).env("TASKWARD_SESSION", "default");
        if let Some(user) = self.user {
            shell.uid(user).gid(user).current_dir(self.home());
        }
        shell
    }

    /// Runs the program, which starts the daemon if there is none.
    pub fn cli(&self, words: &[&str]) -> Result<()> {
        run(self.shell("exec \"$0\" \"$@\"").args(words))
    }

    /// Runs the shell line `set_up` and then `taskward serve`, and returns once a daemon listens.
    pub fn serve(&self, set_up: &str) -> Result<()> {
        let server = OwnedChild::spawn(&mut self.shell(&format!("{set_up}\nexec \"$0\" serve")))?;
        self.servers.lock().expect("no holder panics").push(server);
        wait_until("the daemon listens", || Ok(self.socket().is_ok()))
    }

    fn socket(&self) -> Result<UnixStream> {
        Ok(UnixStream::connect(self.home().join("api.sock"))?)
    }

    pub fn connect(&self) -> Result<Connection> {
        Connection::new(self.socket()?)
    }

    /// Sends a call on a connection of its own, and does not wait for the reply.
    pub fn begin_call(&self, method: &str, path: &str, body: Value) -> Result<Connection> {
        let mut connection = self.connect()?;
        connection.send(method, path, &body).map(|()| connection)
    }

    /// Begins `count` starts with bodies of 1 MB, and sends as much of each as the daemon takes, except its last byte.
    pub fn send_unfinished_bodies(&self, count: usize) -> Result<Vec<UnixStream>> {
        let request = format!("POST /v1/tasks HTTP/1.1\r\nContent-Length: 1000000\r\n\r\n{}", " ".repeat(999_999));
        let send = || {
            let mut socket = self.socket()?;
            socket.set_write_timeout(Some(Duration::from_secs(1)))?;
            // The daemon may stop reading, or refuse the call.
            let _ = socket.write_all(request.as_bytes());
            Ok(socket)
        };
        thread::scope(|scope| {
            let senders: Vec<_> = (0..count).map(|_| scope.spawn(send)).collect();
            senders.into_iter().map(|sender| sender.join().expect("sending does not panic")).collect()
        })
    }

    pub fn process(&self) -> Result<Process> {
        Process::open(rustix::net::sockopt::socket_peercred(self.socket()?)?.pid.as_raw_pid())
    }

    pub fn is_ancestor_of(&self, pid: i32) -> Result<bool> {
        let daemon = self.process()?.pid;
        let parent = |&pid: &i32| Some(process::parent_of(pid)).filter(|&parent| parent > 0);
        Ok(std::iter::successors(parent(&pid), parent).any(|ancestor| ancestor == daemon))
    }

    /// Waits until the metric `taskward_NAME` has this value.
    pub fn await_metric(&self, name: &str, value: usize) -> Result<()> {
        let (mut api, line) = (self.connect()?, format!("taskward_{name} {value}\n"));
        wait_until(&format!("{name} is {value}"), || Ok(api.get("/metrics")?.contains(&line)))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // A daemon with a lowered limit might not reach all its tasks, so an ordinary one takes over.
        self.servers = Mutex::default();
        if let Err(error) = self.cli(&["list"]).and_then(|()| self.cli(&["shutdown", "--stop-tasks"])) {
            eprintln!("the daemon of {} may have left tasks running: {error}", self.home().display());
        }
    }
}
