//! Starting the daemon for a client that finds none.

use std::env;
use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, anyhow, bail};
use taskward_actors::folder::{Folder, create_private_folder, private_file};
use taskward_actors::os::{socket, spawn};

use super::{Failure, Result};
use crate::config::Config;
use crate::conversation;
use crate::home::Home;

/// Removed from the daemon's environment: they describe the first caller, and the daemon serves everyone.
const CALLERS_VARIABLES: [&str; 4] = ["TASKWARD_SESSION", "TASKWARD_TASK_ID", "PWD", "OLDPWD"];

/// Connects to a daemon that this call or a racing one starts. `Failure::NotListening` means that it is worth another try.
pub fn connect(home: &Home, reconnecting: bool) -> Result<UnixStream> {
    let was_shut_down = || reconnecting && home.stop_marker().exists();
    if was_shut_down() {
        return Err(Failure::ShutDown);
    }
    if let Some(why_not_allowed) = why_not_allowed(home)? {
        let message = format!("no daemon is running in {}, and {why_not_allowed}", home.root().display());
        let expected = reconnecting || daemon_is_alive(home);
        return Err(if expected { Failure::NotListening(message) } else { anyhow!(message).into() });
    }
    let _start_lock = lock_start(home)?;
    if let Some(stream) = connect_if_listening(home)? {
        return Ok(stream);
    }
    if was_shut_down() {
        return Err(Failure::ShutDown);
    }
    start_unless_alive(home)?;
    connect_if_listening(home)?.ok_or_else(|| not_answering(home))
}

pub fn connect_if_listening(home: &Home) -> Result<Option<UnixStream>> {
    let path = home.socket();
    let unusable =
        || format!("cannot connect to {}; check TASKWARD_HOME, and that no sandbox hides it", path.display());
    match socket::connect(&path) {
        Err(error) if socket::nobody_listens(&error) => Ok(None),
        connected => Ok(Some(connected.with_context(unusable)?)),
    }
}

pub fn not_answering(home: &Home) -> Failure {
    Failure::NotListening(format!("the daemon does not answer; see {}", home.daemon_log().display()))
}

pub fn daemon_is_alive(home: &Home) -> bool {
    File::open(home.daemon_lock()).is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Why this process may not start the daemon, if it may not.
pub fn why_not_allowed(home: &Home) -> Result<Option<&'static str>> {
    // A daemon started from a task would be part of that task, and be stopped with it.
    if env::var("TASKWARD_TASK_ID").is_ok_and(|task| Folder::at(home.root()).log(&task).exists()) {
        return Ok(Some("one of its own tasks may not start it; run any taskward command outside the task"));
    }
    let is_off = !Config::load(home)?.autostart;
    Ok(is_off.then_some("the configuration says `autostart = false`; start it with `taskward serve`"))
}

/// No other client starts a daemon while the returned file is open.
pub fn lock_start(home: &Home) -> Result<File> {
    let lock = || -> io::Result<File> {
        create_private_folder(home.root())?;
        let file = private_file().open(home.start_lock())?;
        file.lock().map(|()| file)
    };
    Ok(lock().with_context(|| format!("cannot use {}; check TASKWARD_HOME", home.root().display()))?)
}

/// A daemon that is alive and not listening is starting or stopping. Another may also start before ours does.
pub fn start_unless_alive(home: &Home) -> Result<()> {
    if !daemon_is_alive(home)
        && let Err(error) = launch(home)
        && !daemon_is_alive(home)
    {
        return Err(error.context("cannot start the daemon").into());
    }
    Ok(())
}

/// Starts the daemon, and returns once it listens.
fn launch(home: &Home) -> anyhow::Result<()> {
    let log_path = home.daemon_log();
    let log =
        private_file().append(true).open(&log_path).with_context(|| format!("cannot open {}", log_path.display()))?;
    let mut command = Command::new(spawn::own_program()?);
    command.arg0("taskward").args(["serve", "--detached"]).current_dir("/");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log);
    for name in CALLERS_VARIABLES.into_iter().chain(conversation::VARIABLES) {
        command.env_remove(name);
    }
    // Resolved in full, as a path such as `../home` leads through the caller's folder, which may go.
    if env::var_os("TASKWARD_HOME").is_some_and(|given| !given.is_empty() && Path::new(&given).is_relative()) {
        command.env("TASKWARD_HOME", home.root().canonicalize()?);
    }
    let mut intermediate = spawn::detach(&mut command).spawn()?;
    let mut pipe = BufReader::new(intermediate.stdout.take().context("it has no pipe")?);
    // This fails where the caller ignores SIGCHLD, and then there is nothing to reap.
    let _ = intermediate.wait();

    let mut report = String::new();
    pipe.read_line(&mut report)?;
    if report == "ready\n" {
        // Nobody reads the log of a daemon that was started for them.
        home.network_warning().map(|warning| writeln!(io::stderr(), "taskward: {warning}"));
        return Ok(());
    }
    pipe.read_to_string(&mut report)?;
    if report.is_empty() {
        // Killed while it started, which is a crash like any other.
        return Ok(());
    }
    bail!("{}", report.trim_end())
}
