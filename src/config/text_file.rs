//! Reading the small text files that users edit: the configuration, secrets and the token.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use taskward::Size;
use taskward_actors::shared::text;

const MAX_FILE_SIZE: Size = Size(1 << 20);
/// How long the daemon waits for a file, which may be on a mount that does not answer.
pub const READ_TIMEOUT: Duration = Duration::from_secs(5);

/// Reads the file as UTF-8, or in the encoding that its byte order mark names. `None` if it does not exist.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_SIZE.0 + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    ensure!(bytes.len() as u64 <= MAX_FILE_SIZE.0, "{} is past the limit of {MAX_FILE_SIZE}", path.display());
    Ok(Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
}

/// Like [`read_text`], but gives up after [`READ_TIMEOUT`]. The thread that hangs is left behind.
pub fn read_text_in_time(path: &Path) -> Result<Option<String>> {
    let ((sender, result), own_path) = (mpsc::channel(), path.to_owned());
    thread::Builder::new().spawn(move || drop(sender.send(read_text(&own_path)))).context("cannot start a thread")?;
    result.recv_timeout(READ_TIMEOUT).unwrap_or_else(|_| Err(read_timed_out(path)))
}

pub fn read_timed_out(path: &Path) -> anyhow::Error {
    anyhow!("cannot read {} within {}; check its file system", path.display(), text::duration(READ_TIMEOUT))
}
