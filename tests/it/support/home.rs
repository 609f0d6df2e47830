use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use rustix::process::Signal;
use serde_json::{Value, json};
use taskward_actors::os;
use tempfile::TempDir;

use super::{Client, Gate, Pids, Process, Ran, Run, Running, eventually, eventually_some};

pub const BINARY: &str = env!("CARGO_BIN_EXE_taskward");

/// A Taskward of one test's own: its home, daemon and tmux server, all ended when this is dropped.
pub struct Home {
    scratch: TempDir,
    root: PathBuf,
    servers: Mutex<Vec<Running>>,
    files: AtomicU32,
}

impl Home {
    /// A home that does not exist yet, with no daemon.
    pub fn new() -> Self {
        Self::named("home")
    }

    /// Like [`Home::new`], at this path within the scratch folder.
    pub fn named(path: impl AsRef<Path>) -> Self {
        let scratch = tempfile::Builder::new().prefix("taskward-test-").tempdir().unwrap();
        Self { root: scratch.path().join(path), scratch, servers: Mutex::default(), files: AtomicU32::new(0) }
    }

    /// The same scratch folder, with the home somewhere else.
    pub fn moved_to(mut self, root: PathBuf) -> Self {
        self.root = root;
        self
    }

    pub fn with_config(text: impl AsRef<[u8]>) -> Self {
        let home = Self::new();
        home.configure(text);
        home
    }

    pub fn configure(&self, text: impl AsRef<[u8]>) {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.root).unwrap();
        fs::write(self.root.join("config.toml"), text).unwrap();
    }

    /// `TASKWARD_HOME`.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The scratch folder: the working folder of every command, its `HOME` and its `TMUX_TMPDIR`.
    pub fn dir(&self) -> &Path {
        self.scratch.path()
    }

    pub fn gate(&self) -> Gate {
        Gate::at(self.fresh_path("gate"))
    }

    pub fn pids(&self) -> Pids {
        Pids::at(self.fresh_path("pids"))
    }

    fn fresh_path(&self, kind: &str) -> PathBuf {
        self.dir().join(format!("{kind}-{}", self.files.fetch_add(1, Ordering::Relaxed)))
    }

    /// Any program, in this home's environment. Of the test's own it gets only `PATH` and the back end.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.dir()).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("LANG", "C.UTF-8");
        command.env("HOME", self.dir()).env("TMUX_TMPDIR", self.dir()).env("TASKWARD_HOME", &self.root);
        command.envs(std::env::var_os("TASKWARD_PORTABLE").map(|value| ("TASKWARD_PORTABLE", value)));
        command
    }

    /// The real binary, to adjust and then [`Run`].
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(args);
        command
    }

    /// Runs the real binary to its end.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Ran {
        self.command(args).run()
    }

    /// Starts a shell line with `taskward run`, and returns the task's id.
    #[track_caller]
    pub fn start(&self, line: &str) -> String {
        self.start_with(&[], line)
    }

    #[track_caller]
    pub fn start_with(&self, flags: &[&str], line: &str) -> String {
        self.run(&[&["run"], flags, &["--", line]].concat()).ok().trim_end().to_owned()
    }

    #[track_caller]
    pub fn status(&self, task: &str) -> Value {
        self.run(&["status", "--json", task]).json()
    }

    /// The exit code of `taskward wait`.
    #[track_caller]
    pub fn wait(&self, task: &str) -> i32 {
        self.run(&["wait", task]).code
    }

    /// The whole log, from `taskward logs --raw`.
    #[track_caller]
    pub fn log(&self, task: &str) -> String {
        self.run(&["logs", "--raw", task]).ok()
    }

    /// A client of the Unix socket. It starts no daemon.
    pub fn http(&self) -> Client {
        Client::unix(self.root.join("api.sock"))
    }

    /// Runs `taskward serve`, and returns once it answers.
    #[track_caller]
    pub fn serve(&self) -> Process {
        self.serve_as(&mut self.command(&["serve"]))
    }

    /// Like [`Home::serve`], with a command of the test's own.
    #[track_caller]
    pub fn serve_as(&self, command: &mut Command) -> Process {
        let server = command.begin();
        let pid = eventually_some("the daemon listens", || {
            assert!(server.process.is_alive(), "the daemon exited: {}", server.stderr());
            self.daemon_pid()
        });
        self.servers.lock().unwrap().push(server);
        self.http().get("/healthz");
        Process::open(pid)
    }

    /// What the daemons of [`Home::serve`] have written to stderr.
    pub fn served_stderr(&self) -> String {
        self.servers.lock().unwrap().iter().map(Running::stderr).collect()
    }

    /// The process that listens on the socket, if any does.
    pub fn daemon_pid(&self) -> Option<i32> {
        os::socket::peer_pid(&os::socket::connect(&self.root.join("api.sock")).ok()?).ok()
    }

    /// Kills the daemon, and only the daemon, with SIGKILL.
    #[track_caller]
    pub fn crash(&self) {
        let daemon = Process::open(self.daemon_pid().expect("a daemon to crash"));
        daemon.signal(Signal::KILL);
        daemon.wait_gone();
        // A child of the daemon holds the socket too, between its fork and its exec.
        eventually("the socket is closed", || self.daemon_pid() != Some(daemon.pid));
    }

    /// A client of this home's tmux server. The socket is named, so it can reach no other.
    pub fn tmux(&self, args: &[&str]) -> Command {
        let socket = self.tmux_socket();
        fs::DirBuilder::new().recursive(true).mode(0o700).create(socket.parent().unwrap()).unwrap();
        let mut command = self.program("tmux");
        command.arg("-S").arg(socket).args(args);
        command
    }

    pub fn tmux_socket(&self) -> PathBuf {
        self.dir().join(format!("tmux-{}/default", nix::unistd::getuid()))
    }

    fn stop_tasks_and_daemon(&self) {
        let has_keepers = fs::read_dir(self.root.join("keepers")).is_ok_and(|mut files| files.next().is_some());
        if has_keepers && self.daemon_pid().is_none() {
            self.configure("");
            self.serve();
        }
        if let Some(daemon) = self.daemon_pid().map(Process::open) {
            daemon.signal(Signal::CONT);
            // It refuses the connection if the test has shut it down, and it has just closed its socket.
            let _asking = self.http().try_open("POST", "/v1/shutdown", json!({"stop_tasks": true}).to_string());
            daemon.wait_gone();
        }
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        // On a thread, so that a panic there neither skips the rest nor aborts a test that has failed already.
        let stopped = thread::scope(|scope| scope.spawn(|| self.stop_tasks_and_daemon()).join());
        if let Some(pid) = self.daemon_pid() {
            Process::open(pid).signal(Signal::KILL);
        }
        if self.tmux_socket().exists() {
            let _ = self.tmux(&["kill-server"]).output();
        }
        if thread::panicking() || stopped.is_err() {
            let log = fs::read_to_string(self.root.join("daemon.log")).unwrap_or_default();
            eprintln!("the daemon's log:\n{log}{}", self.served_stderr());
        }
        assert!(stopped.is_ok() || thread::panicking(), "the daemon did not shut down");
    }
}
