//! Becoming a home's only daemon, even while the previous one is still shutting down.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use backon::{BlockingRetryable, ExponentialBuilder, Retryable};
use nix::sys::stat::Mode;
use taskward::{Builder, ErrorCode, Supervisor};
use taskward_actors::{folder, os};

use crate::home::Home;

/// How long to wait for the previous daemon to release its locks.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(2))
    .with_max_delay(Duration::from_millis(100))
    .without_max_times();

enum LockFailure {
    Serving(i32),
    Silent,
    Unlockable(io::Error),
}

/// Makes the home private and locks it. The lock lasts as long as the file is open.
pub fn lock_home(home: &Home) -> Result<File> {
    let root = home.root().display();
    make_private(home.root()).with_context(|| format!("cannot use {root} as Taskward's home"))?;
    let unlockable = || format!("cannot lock {}", home.daemon_lock().display());
    let lock = folder::private_file().open(home.daemon_lock()).with_context(unlockable)?;
    let attempt = || match lock.try_lock() {
        Ok(()) => Ok(()),
        Err(TryLockError::WouldBlock) => Err(serving_pid(home).map_or(LockFailure::Silent, LockFailure::Serving)),
        Err(TryLockError::Error(error)) => Err(LockFailure::Unlockable(error)),
    };
    let began = Instant::now();
    let should_retry =
        |error_response: &LockFailure| matches!(error_response, LockFailure::Silent) && began.elapsed() < LOCK_TIMEOUT;
    match attempt.retry(BACKOFF).when(should_retry).notify(|_, _| tracing::debug!("waiting for the home's lock")).call()
    {
        Ok(()) => Ok(lock),
        Err(LockFailure::Serving(pid)) => {
            bail!("a daemon is already running in {root} (pid {pid}); use it, or end it with `taskward shutdown`")
        }
        Err(LockFailure::Silent) => {
            bail!("a daemon is already running in {root}, but is not serving; if it is shutting down, try again later")
        }
        Err(LockFailure::Unlockable(error)) => Err(error).with_context(unlockable),
    }
}

/// Builds the supervisor, once a predecessor's lock on the folder has gone too.
pub async fn build_when_free(builder: impl Fn() -> Builder) -> Result<Supervisor> {
    let began = Instant::now();
    let should_retry = |error: &taskward::Error| error.code == ErrorCode::Conflict && began.elapsed() < LOCK_TIMEOUT;
    let attempts = (|| builder().build()).retry(BACKOFF).when(should_retry);
    Ok(attempts.notify(|_, _| tracing::debug!("waiting for the store's lock")).await?)
}

fn make_private(root: &Path) -> Result<()> {
    folder::create_private_folder(root)?;
    let mode = Mode::from_bits_truncate(fs::metadata(root)?.permissions().mode() as nix::libc::mode_t);
    // Closing a folder such as /tmp would lock everyone else out of it.
    ensure!(!mode.contains(Mode::S_ISVTX), "it is a shared folder; set TASKWARD_HOME to a folder of its own");
    if mode.intersects(Mode::S_IRWXG | Mode::S_IRWXO) {
        fs::set_permissions(root, Permissions::from_mode(0o700)).context("it cannot be made private")?;
    }
    Ok(())
}

/// A connection alone proves nothing: a daemon that has just been killed, or is shutting down, still takes one.
fn serving_pid(home: &Home) -> Option<i32> {
    let mut socket = os::socket::connect(&home.socket()).ok()?;
    // macOS no longer tells this after the reply.
    let pid = os::socket::peer_pid(&socket).ok()?;
    socket.set_read_timeout(Some(PROBE_TIMEOUT)).ok()?;
    socket.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").ok()?;
    let mut status = [0; b"HTTP/1.0 200".len()];
    socket.read_exact(&mut status).ok()?;
    status.ends_with(b"200").then_some(pid)
}
