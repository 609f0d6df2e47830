//! The file by which clients tell an orderly stop of the daemon from a crash.
//!
//! It exists from the beginning of a shutdown until the next daemon starts.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use taskward_actors::folder::private_file;

/// The file's content after SIGTERM. After any other stop it is empty.
const TERMINATED: &str = "SIGTERM\n";

#[derive(Clone, Copy, PartialEq)]
pub enum StopCause {
    /// By `taskward shutdown` or Ctrl-C, so the daemon is meant to stay down.
    Requested,
    /// By SIGTERM, which a service manager also sends to restart it, or by a newer client that replaces it.
    Terminated,
}

pub fn write(path: &Path, cause: StopCause) -> io::Result<()> {
    // Not truncated, so that a client never finds it empty while it is written a second time.
    private_file().open(path)?.write_all(if cause == StopCause::Terminated { TERMINATED.as_bytes() } else { b"" })
}

/// `None` while a daemon is serving, and after a crash.
pub fn read(path: &Path) -> Option<StopCause> {
    Some(if fs::read(path).ok()? == TERMINATED.as_bytes() { StopCause::Terminated } else { StopCause::Requested })
}

/// How long ago it was written. Zero if that is unknown.
pub fn age(path: &Path) -> Duration {
    fs::metadata(path).and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}
